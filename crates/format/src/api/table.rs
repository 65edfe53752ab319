//! Every function that clscope records, with the specification's names.
//!
//! A row is `[dispatch slot] name(parameter: kind, ...) -> result, role;`. Its position is its
//! number on disk, so new rows go at the end, and a released row's encoding never changes.

/// Calls the given macro with all the rows.
#[macro_export]
macro_rules! with_function_table {
    ($consumer:ident) => { $consumer! {
        [0] clGetPlatformIDs(num_entries: UINT, platforms: out_handles(Platform, num_entries, num_platforms),
            num_platforms: out(Uint)) -> STATUS, Other;
        [1] clGetPlatformInfo(platform: handle(Platform), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [2] clGetDeviceIDs(platform: handle(Platform), device_type: bits(Flags::DeviceType), num_entries: UINT,
            devices: out_handles(Device, num_entries, num_devices), num_devices: out(Uint)) -> STATUS, Other;
        [3] clGetDeviceInfo(device: handle(Device), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [4] clCreateContext(properties: pairs(Size), num_devices: UINT, devices: handles(Device, num_devices),
            pfn_notify: ADDRESS, user_data: ADDRESS, errcode_ret: ERROR_CODE) -> new(Context), Lifetime;
        [5] clCreateContextFromType(properties: pairs(Size), device_type: bits(Flags::DeviceType), pfn_notify: ADDRESS,
            user_data: ADDRESS, errcode_ret: ERROR_CODE) -> new(Context), Lifetime;
        [6] clRetainContext(context: handle(Context)) -> STATUS, Lifetime;
        [7] clReleaseContext(context: handle(Context)) -> STATUS, Lifetime;
        [8] clGetContextInfo(context: handle(Context), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [9] clCreateCommandQueue(context: handle(Context), device: handle(Device), properties: bits(Flags::Queue),
            errcode_ret: ERROR_CODE) -> new(Queue), Lifetime;
        [10] clRetainCommandQueue(command_queue: handle(Queue)) -> STATUS, Lifetime;
        [11] clReleaseCommandQueue(command_queue: handle(Queue)) -> STATUS, Lifetime;
        [12] clGetCommandQueueInfo(command_queue: handle(Queue), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [13] clSetCommandQueueProperty(command_queue: handle(Queue), properties: bits(Flags::Queue), enable: BOOL,
            old_properties: out(Ulong)) -> STATUS, Other;
        [14] clCreateBuffer(context: handle(Context), flags: bits(Flags::Memory), size: SIZE, host_ptr: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [15] clCreateImage2D(context: handle(Context), flags: bits(Flags::Memory), image_format: IMAGE_FORMAT,
            image_width: SIZE, image_height: SIZE, image_row_pitch: SIZE, host_ptr: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [16] clCreateImage3D(context: handle(Context), flags: bits(Flags::Memory), image_format: IMAGE_FORMAT,
            image_width: SIZE, image_height: SIZE, image_depth: SIZE, image_row_pitch: SIZE, image_slice_pitch: SIZE,
            host_ptr: ADDRESS, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [17] clRetainMemObject(memobj: handle(Memory)) -> STATUS, Lifetime;
        [18] clReleaseMemObject(memobj: handle(Memory)) -> STATUS, Lifetime;
        [19] clGetSupportedImageFormats(context: handle(Context), flags: bits(Flags::Memory), image_type: CONSTANT,
            num_entries: UINT, image_formats: ADDRESS, num_image_formats: out(Uint)) -> STATUS, Other;
        [20] clGetMemObjectInfo(memobj: handle(Memory), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [21] clGetImageInfo(image: handle(Memory), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [22] clCreateSampler(context: handle(Context), normalized_coords: BOOL, addressing_mode: CONSTANT,
            filter_mode: CONSTANT, errcode_ret: ERROR_CODE) -> new(Sampler), Lifetime;
        [23] clRetainSampler(sampler: handle(Sampler)) -> STATUS, Lifetime;
        [24] clReleaseSampler(sampler: handle(Sampler)) -> STATUS, Lifetime;
        [25] clGetSamplerInfo(sampler: handle(Sampler), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [26] clCreateProgramWithSource(context: handle(Context), count: UINT, strings: blobs(count, lengths),
            lengths: list(Size, count), errcode_ret: ERROR_CODE) -> new(Program), Lifetime;
        [27] clCreateProgramWithBinary(context: handle(Context), num_devices: UINT,
            device_list: handles(Device, num_devices), lengths: list(Size, num_devices),
            binaries: blobs(num_devices, lengths), binary_status: out_list(Int, num_devices),
            errcode_ret: ERROR_CODE) -> new(Program), Lifetime;
        [28] clRetainProgram(program: handle(Program)) -> STATUS, Lifetime;
        [29] clReleaseProgram(program: handle(Program)) -> STATUS, Lifetime;
        [30] clBuildProgram(program: handle(Program), num_devices: UINT, device_list: handles(Device, num_devices),
            options: TEXT, pfn_notify: ADDRESS, user_data: ADDRESS) -> STATUS, Build;
        [31] clUnloadCompiler() -> STATUS, Other;
        [32] clGetProgramInfo(program: handle(Program), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [33] clGetProgramBuildInfo(program: handle(Program), device: handle(Device), param_name: CONSTANT,
            param_value_size: SIZE, param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [34] clCreateKernel(program: handle(Program), kernel_name: TEXT,
            errcode_ret: ERROR_CODE) -> new(Kernel), Lifetime;
        [35] clCreateKernelsInProgram(program: handle(Program), num_kernels: UINT,
            kernels: out_handles(Kernel, num_kernels, num_kernels_ret), num_kernels_ret: out(Uint)) -> STATUS, Lifetime;
        [36] clRetainKernel(kernel: handle(Kernel)) -> STATUS, Lifetime;
        [37] clReleaseKernel(kernel: handle(Kernel)) -> STATUS, Lifetime;
        [38] clSetKernelArg(kernel: handle(Kernel), arg_index: UINT, arg_size: SIZE,
            arg_value: value(arg_size)) -> STATUS, Other;
        [39] clGetKernelInfo(kernel: handle(Kernel), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [40] clGetKernelWorkGroupInfo(kernel: handle(Kernel), device: handle(Device), param_name: CONSTANT,
            param_value_size: SIZE, param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [41] clWaitForEvents(num_events: UINT, event_list: handles(Event, num_events)) -> STATUS, Wait;
        [42] clGetEventInfo(event: handle(Event), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [43] clRetainEvent(event: handle(Event)) -> STATUS, Lifetime;
        [44] clReleaseEvent(event: handle(Event)) -> STATUS, Lifetime;
        [45] clGetEventProfilingInfo(event: handle(Event), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [46] clFlush(command_queue: handle(Queue)) -> STATUS, Other;
        [47] clFinish(command_queue: handle(Queue)) -> STATUS, Wait;
        [48] clEnqueueReadBuffer(command_queue: handle(Queue), buffer: handle(Memory), blocking_read: BOOL,
            offset: SIZE, size: SIZE, ptr: ADDRESS, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Read);
        [49] clEnqueueWriteBuffer(command_queue: handle(Queue), buffer: handle(Memory), blocking_write: BOOL,
            offset: SIZE, size: SIZE, ptr: ADDRESS, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Write);
        [50] clEnqueueCopyBuffer(command_queue: handle(Queue), src_buffer: handle(Memory), dst_buffer: handle(Memory),
            src_offset: SIZE, dst_offset: SIZE, size: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        [51] clEnqueueReadImage(command_queue: handle(Queue), image: handle(Memory), blocking_read: BOOL, origin: XYZ,
            region: XYZ, row_pitch: SIZE, slice_pitch: SIZE, ptr: ADDRESS, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Read);
        [52] clEnqueueWriteImage(command_queue: handle(Queue), image: handle(Memory), blocking_write: BOOL, origin: XYZ,
            region: XYZ, input_row_pitch: SIZE, input_slice_pitch: SIZE, ptr: ADDRESS, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Write);
        [53] clEnqueueCopyImage(command_queue: handle(Queue), src_image: handle(Memory), dst_image: handle(Memory),
            src_origin: XYZ, dst_origin: XYZ, region: XYZ, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        [54] clEnqueueCopyImageToBuffer(command_queue: handle(Queue), src_image: handle(Memory),
            dst_buffer: handle(Memory), src_origin: XYZ, region: XYZ, dst_offset: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        [55] clEnqueueCopyBufferToImage(command_queue: handle(Queue), src_buffer: handle(Memory),
            dst_image: handle(Memory), src_offset: SIZE, dst_origin: XYZ, region: XYZ, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        [56] clEnqueueMapBuffer(command_queue: handle(Queue), buffer: handle(Memory), blocking_map: BOOL,
            map_flags: bits(Flags::Map), offset: SIZE, size: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT,
            errcode_ret: ERROR_CODE) -> new(Address), Enqueue(Work::Map);
        [57] clEnqueueMapImage(command_queue: handle(Queue), image: handle(Memory), blocking_map: BOOL,
            map_flags: bits(Flags::Map), origin: XYZ, region: XYZ, image_row_pitch: out(Size),
            image_slice_pitch: out(Size), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT,
            errcode_ret: ERROR_CODE) -> new(Address), Enqueue(Work::Map);
        [58] clEnqueueUnmapMemObject(command_queue: handle(Queue), memobj: handle(Memory), mapped_ptr: ADDRESS,
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Unmap);
        [59] clEnqueueNDRangeKernel(command_queue: handle(Queue), kernel: handle(Kernel), work_dim: UINT,
            global_work_offset: per_dimension(work_dim), global_work_size: per_dimension(work_dim),
            local_work_size: per_dimension(work_dim), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Kernel);
        [60] clEnqueueTask(command_queue: handle(Queue), kernel: handle(Kernel), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Kernel);
        [61] clEnqueueNativeKernel(command_queue: handle(Queue), user_func: ADDRESS, args: ADDRESS, cb_args: SIZE,
            num_mem_objects: UINT, mem_list: handles(Memory, num_mem_objects),
            args_mem_loc: handles(Address, num_mem_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Kernel);
        [62] clEnqueueMarker(command_queue: handle(Queue), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [63] clEnqueueWaitForEvents(command_queue: handle(Queue), num_events: UINT,
            event_list: handles(Event, num_events)) -> STATUS, Enqueue(Work::Other);
        [64] clEnqueueBarrier(command_queue: handle(Queue)) -> STATUS, Enqueue(Work::Other);
        [65] clGetExtensionFunctionAddress(func_name: TEXT) -> new(Address), Other;
        [66] clCreateFromGLBuffer(context: handle(Context), flags: bits(Flags::Memory), bufobj: UINT,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [67] clCreateFromGLTexture2D(context: handle(Context), flags: bits(Flags::Memory), target: UINT, miplevel: INT,
            texture: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [68] clCreateFromGLTexture3D(context: handle(Context), flags: bits(Flags::Memory), target: UINT, miplevel: INT,
            texture: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [69] clCreateFromGLRenderbuffer(context: handle(Context), flags: bits(Flags::Memory), renderbuffer: UINT,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [70] clGetGLObjectInfo(memobj: handle(Memory), gl_object_type: out(Constant),
            gl_object_name: out(Uint)) -> STATUS, Other;
        [71] clGetGLTextureInfo(memobj: handle(Memory), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [72] clEnqueueAcquireGLObjects(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [73] clEnqueueReleaseGLObjects(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [74] clGetGLContextInfoKHR(properties: pairs(Size), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [75] clGetDeviceIDsFromD3D10KHR(platform: handle(Platform), d3d_device_source: CONSTANT, d3d_object: ADDRESS,
            d3d_device_set: CONSTANT, num_entries: UINT, devices: out_handles(Device, num_entries, num_devices),
            num_devices: out(Uint)) -> STATUS, Other;
        [76] clCreateFromD3D10BufferKHR(context: handle(Context), flags: bits(Flags::Memory), resource: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [77] clCreateFromD3D10Texture2DKHR(context: handle(Context), flags: bits(Flags::Memory), resource: ADDRESS,
            subresource: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [78] clCreateFromD3D10Texture3DKHR(context: handle(Context), flags: bits(Flags::Memory), resource: ADDRESS,
            subresource: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [79] clEnqueueAcquireD3D10ObjectsKHR(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [80] clEnqueueReleaseD3D10ObjectsKHR(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [81] clSetEventCallback(event: handle(Event), command_exec_callback_type: INT, pfn_notify: ADDRESS,
            user_data: ADDRESS) -> STATUS, Other;
        [82] clCreateSubBuffer(buffer: handle(Memory), flags: bits(Flags::Memory), buffer_create_type: CONSTANT,
            buffer_create_info: BUFFER_REGION, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [83] clSetMemObjectDestructorCallback(memobj: handle(Memory), pfn_notify: ADDRESS,
            user_data: ADDRESS) -> STATUS, Other;
        [84] clCreateUserEvent(context: handle(Context), errcode_ret: ERROR_CODE) -> new(Event), Lifetime;
        [85] clSetUserEventStatus(event: handle(Event), execution_status: INT) -> STATUS, Other;
        [86] clEnqueueReadBufferRect(command_queue: handle(Queue), buffer: handle(Memory), blocking_read: BOOL,
            buffer_origin: XYZ, host_origin: XYZ, region: XYZ, buffer_row_pitch: SIZE, buffer_slice_pitch: SIZE,
            host_row_pitch: SIZE, host_slice_pitch: SIZE, ptr: ADDRESS, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Read);
        [87] clEnqueueWriteBufferRect(command_queue: handle(Queue), buffer: handle(Memory), blocking_write: BOOL,
            buffer_origin: XYZ, host_origin: XYZ, region: XYZ, buffer_row_pitch: SIZE, buffer_slice_pitch: SIZE,
            host_row_pitch: SIZE, host_slice_pitch: SIZE, ptr: ADDRESS, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Write);
        [88] clEnqueueCopyBufferRect(command_queue: handle(Queue), src_buffer: handle(Memory),
            dst_buffer: handle(Memory), src_origin: XYZ, dst_origin: XYZ, region: XYZ, src_row_pitch: SIZE,
            src_slice_pitch: SIZE, dst_row_pitch: SIZE, dst_slice_pitch: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        [89] clCreateSubDevicesEXT(in_device: handle(Device), properties: partition(Ulong), num_entries: UINT,
            out_devices: out_handles(Device, num_entries, num_devices), num_devices: out(Uint)) -> STATUS, Lifetime;
        [90] clRetainDeviceEXT(device: handle(Device)) -> STATUS, Lifetime;
        [91] clReleaseDeviceEXT(device: handle(Device)) -> STATUS, Lifetime;
        [92] clCreateEventFromGLsyncKHR(context: handle(Context), sync: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Event), Lifetime;
        [93] clCreateSubDevices(in_device: handle(Device), properties: partition(Size), num_devices: UINT,
            out_devices: out_handles(Device, num_devices, num_devices_ret),
            num_devices_ret: out(Uint)) -> STATUS, Lifetime;
        [94] clRetainDevice(device: handle(Device)) -> STATUS, Lifetime;
        [95] clReleaseDevice(device: handle(Device)) -> STATUS, Lifetime;
        [96] clCreateImage(context: handle(Context), flags: bits(Flags::Memory), image_format: IMAGE_FORMAT,
            image_desc: IMAGE_DESC, host_ptr: ADDRESS, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [97] clCreateProgramWithBuiltInKernels(context: handle(Context), num_devices: UINT,
            device_list: handles(Device, num_devices), kernel_names: TEXT,
            errcode_ret: ERROR_CODE) -> new(Program), Lifetime;
        [98] clCompileProgram(program: handle(Program), num_devices: UINT, device_list: handles(Device, num_devices),
            options: TEXT, num_input_headers: UINT, input_headers: handles(Program, num_input_headers),
            header_include_names: texts(num_input_headers), pfn_notify: ADDRESS, user_data: ADDRESS) -> STATUS, Build;
        [99] clLinkProgram(context: handle(Context), num_devices: UINT, device_list: handles(Device, num_devices),
            options: TEXT, num_input_programs: UINT, input_programs: handles(Program, num_input_programs),
            pfn_notify: ADDRESS, user_data: ADDRESS, errcode_ret: ERROR_CODE) -> new(Program), Build;
        [100] clUnloadPlatformCompiler(platform: handle(Platform)) -> STATUS, Other;
        [101] clGetKernelArgInfo(kernel: handle(Kernel), arg_index: UINT, param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [102] clEnqueueFillBuffer(command_queue: handle(Queue), buffer: handle(Memory), pattern: value(pattern_size),
            pattern_size: SIZE, offset: SIZE, size: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Fill);
        [103] clEnqueueFillImage(command_queue: handle(Queue), image: handle(Memory), fill_color: ADDRESS, origin: XYZ,
            region: XYZ, num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Fill);
        [104] clEnqueueMigrateMemObjects(command_queue: handle(Queue), num_mem_objects: UINT,
            mem_objects: handles(Memory, num_mem_objects), flags: bits(Flags::Migration),
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Migrate);
        [105] clEnqueueMarkerWithWaitList(command_queue: handle(Queue), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [106] clEnqueueBarrierWithWaitList(command_queue: handle(Queue), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [107] clGetExtensionFunctionAddressForPlatform(platform: handle(Platform),
            func_name: TEXT) -> new(Address), Other;
        [108] clCreateFromGLTexture(context: handle(Context), flags: bits(Flags::Memory), target: UINT, miplevel: INT,
            texture: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [109] clGetDeviceIDsFromD3D11KHR(platform: handle(Platform), d3d_device_source: CONSTANT, d3d_object: ADDRESS,
            d3d_device_set: CONSTANT, num_entries: UINT, devices: out_handles(Device, num_entries, num_devices),
            num_devices: out(Uint)) -> STATUS, Other;
        [110] clCreateFromD3D11BufferKHR(context: handle(Context), flags: bits(Flags::Memory), resource: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [111] clCreateFromD3D11Texture2DKHR(context: handle(Context), flags: bits(Flags::Memory), resource: ADDRESS,
            subresource: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [112] clCreateFromD3D11Texture3DKHR(context: handle(Context), flags: bits(Flags::Memory), resource: ADDRESS,
            subresource: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [113] clCreateFromDX9MediaSurfaceKHR(context: handle(Context), flags: bits(Flags::Memory),
            adapter_type: CONSTANT, surface_info: ADDRESS, plane: UINT,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [114] clEnqueueAcquireD3D11ObjectsKHR(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [115] clEnqueueReleaseD3D11ObjectsKHR(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [116] clGetDeviceIDsFromDX9MediaAdapterKHR(platform: handle(Platform), num_media_adapters: UINT,
            media_adapter_type: ADDRESS, media_adapters: ADDRESS, media_adapter_set: CONSTANT, num_entries: UINT,
            devices: out_handles(Device, num_entries, num_devices), num_devices: out(Uint)) -> STATUS, Other;
        [117] clEnqueueAcquireDX9MediaSurfacesKHR(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [118] clEnqueueReleaseDX9MediaSurfacesKHR(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [119] clCreateFromEGLImageKHR(context: handle(Context), egldisplay: ADDRESS, eglimage: ADDRESS,
            flags: bits(Flags::Memory), properties: pairs(Size), errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [120] clEnqueueAcquireEGLObjectsKHR(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [121] clEnqueueReleaseEGLObjectsKHR(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [122] clCreateEventFromEGLSyncKHR(context: handle(Context), sync: ADDRESS, display: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Event), Lifetime;
        [123] clCreateCommandQueueWithProperties(context: handle(Context), device: handle(Device),
            properties: pairs(Ulong), errcode_ret: ERROR_CODE) -> new(Queue), Lifetime;
        [124] clCreatePipe(context: handle(Context), flags: bits(Flags::Memory), pipe_packet_size: UINT,
            pipe_max_packets: UINT, properties: pairs(Size), errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [125] clGetPipeInfo(pipe: handle(Memory), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [126] clSVMAlloc(context: handle(Context), flags: bits(Flags::Memory), size: SIZE,
            alignment: UINT) -> new(Address), Lifetime;
        [127] clSVMFree(context: handle(Context), svm_pointer: ADDRESS) -> NOTHING, Lifetime;
        [128] clEnqueueSVMFree(command_queue: handle(Queue), num_svm_pointers: UINT,
            svm_pointers: handles(Address, num_svm_pointers), pfn_free_func: ADDRESS, user_data: ADDRESS,
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        [129] clEnqueueSVMMemcpy(command_queue: handle(Queue), blocking_copy: BOOL, dst_ptr: ADDRESS, src_ptr: ADDRESS,
            size: SIZE, num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        [130] clEnqueueSVMMemFill(command_queue: handle(Queue), svm_ptr: ADDRESS, pattern: value(pattern_size),
            pattern_size: SIZE, size: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Fill);
        [131] clEnqueueSVMMap(command_queue: handle(Queue), blocking_map: BOOL, flags: bits(Flags::Map),
            svm_ptr: ADDRESS, size: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Map);
        [132] clEnqueueSVMUnmap(command_queue: handle(Queue), svm_ptr: ADDRESS, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Unmap);
        [133] clCreateSamplerWithProperties(context: handle(Context), sampler_properties: pairs(Ulong),
            errcode_ret: ERROR_CODE) -> new(Sampler), Lifetime;
        [134] clSetKernelArgSVMPointer(kernel: handle(Kernel), arg_index: UINT, arg_value: ADDRESS) -> STATUS, Other;
        [135] clSetKernelExecInfo(kernel: handle(Kernel), param_name: CONSTANT, param_value_size: SIZE,
            param_value: value(param_value_size)) -> STATUS, Other;
        [136] clGetKernelSubGroupInfoKHR(in_kernel: handle(Kernel), in_device: handle(Device), param_name: CONSTANT,
            input_value_size: SIZE, input_value: value(input_value_size), param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [137] clCloneKernel(source_kernel: handle(Kernel), errcode_ret: ERROR_CODE) -> new(Kernel), Lifetime;
        [138] clCreateProgramWithIL(context: handle(Context), il: code(length), length: SIZE,
            errcode_ret: ERROR_CODE) -> new(Program), Lifetime;
        [139] clEnqueueSVMMigrateMem(command_queue: handle(Queue), num_svm_pointers: UINT,
            svm_pointers: handles(Address, num_svm_pointers), sizes: list(Size, num_svm_pointers),
            flags: bits(Flags::Migration), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Migrate);
        [140] clGetDeviceAndHostTimer(device: handle(Device), device_timestamp: out(Ulong),
            host_timestamp: out(Ulong)) -> STATUS, Other;
        [141] clGetHostTimer(device: handle(Device), host_timestamp: out(Ulong)) -> STATUS, Other;
        [142] clGetKernelSubGroupInfo(kernel: handle(Kernel), device: handle(Device), param_name: CONSTANT,
            input_value_size: SIZE, input_value: value(input_value_size), param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        [143] clSetDefaultDeviceCommandQueue(context: handle(Context), device: handle(Device),
            command_queue: handle(Queue)) -> STATUS, Other;
        [144] clSetProgramReleaseCallback(program: handle(Program), pfn_notify: ADDRESS,
            user_data: ADDRESS) -> STATUS, Other;
        [145] clSetProgramSpecializationConstant(program: handle(Program), spec_id: UINT, spec_size: SIZE,
            spec_value: value(spec_size)) -> STATUS, Other;
        [146] clCreateBufferWithProperties(context: handle(Context), properties: pairs(Ulong),
            flags: bits(Flags::Memory), size: SIZE, host_ptr: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [147] clCreateImageWithProperties(context: handle(Context), properties: pairs(Ulong),
            flags: bits(Flags::Memory), image_format: IMAGE_FORMAT, image_desc: IMAGE_DESC, host_ptr: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        [148] clSetContextDestructorCallback(context: handle(Context), pfn_notify: ADDRESS,
            user_data: ADDRESS) -> STATUS, Other;
        [149] clGetKernelSuggestedLocalWorkSize(command_queue: handle(Queue), kernel: handle(Kernel), work_dim: UINT,
            global_work_offset: per_dimension(work_dim), global_work_size: per_dimension(work_dim),
            suggested_local_work_size: out_list(Size, work_dim)) -> STATUS, Other;

        // Reached only through clGetExtensionFunctionAddress and its per-platform form.
        clCreateCommandQueueWithPropertiesKHR(context: handle(Context), device: handle(Device),
            properties: pairs(Ulong), errcode_ret: ERROR_CODE) -> new(Queue), Lifetime;
        clCreateProgramWithILKHR(context: handle(Context), il: code(length), length: SIZE,
            errcode_ret: ERROR_CODE) -> new(Program), Lifetime;
        clTerminateContextKHR(context: handle(Context)) -> STATUS, Other;
        clGetKernelSuggestedLocalWorkSizeKHR(command_queue: handle(Queue), kernel: handle(Kernel), work_dim: UINT,
            global_work_offset: per_dimension(work_dim), global_work_size: per_dimension(work_dim),
            suggested_local_work_size: out_list(Size, work_dim)) -> STATUS, Other;
        clEnqueueMigrateMemObjectEXT(command_queue: handle(Queue), num_mem_objects: UINT,
            mem_objects: handles(Memory, num_mem_objects), flags: bits(Flags::Migration),
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Migrate);
        clSetKernelArgDevicePointerEXT(kernel: handle(Kernel), arg_index: UINT, arg_value: ULONG) -> STATUS, Other;
        clSetContentSizeBufferPoCL(buffer: handle(Memory), content_size_buffer: handle(Memory)) -> STATUS, Other;
        clEnqueueAcquireExternalMemObjectsKHR(command_queue: handle(Queue), num_mem_objects: UINT,
            mem_objects: handles(Memory, num_mem_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clEnqueueReleaseExternalMemObjectsKHR(command_queue: handle(Queue), num_mem_objects: UINT,
            mem_objects: handles(Memory, num_mem_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clCreateSemaphoreWithPropertiesKHR(context: handle(Context), sema_props: pairs(Ulong),
            errcode_ret: ERROR_CODE) -> new(Semaphore), Lifetime;
        clEnqueueWaitSemaphoresKHR(command_queue: handle(Queue), num_sema_objects: UINT,
            sema_objects: handles(Semaphore, num_sema_objects), sema_payload_list: list(Ulong, num_sema_objects),
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clEnqueueSignalSemaphoresKHR(command_queue: handle(Queue), num_sema_objects: UINT,
            sema_objects: handles(Semaphore, num_sema_objects), sema_payload_list: list(Ulong, num_sema_objects),
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clGetSemaphoreInfoKHR(sema_object: handle(Semaphore), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        clRetainSemaphoreKHR(sema_object: handle(Semaphore)) -> STATUS, Lifetime;
        clReleaseSemaphoreKHR(sema_object: handle(Semaphore)) -> STATUS, Lifetime;
        clCreateBufferWithPropertiesINTEL(context: handle(Context), properties: pairs(Ulong),
            flags: bits(Flags::Memory), size: SIZE, host_ptr: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        clHostMemAllocINTEL(context: handle(Context), properties: pairs(Ulong), size: SIZE, alignment: UINT,
            errcode_ret: ERROR_CODE) -> new(Address), Lifetime;
        clDeviceMemAllocINTEL(context: handle(Context), device: handle(Device), properties: pairs(Ulong), size: SIZE,
            alignment: UINT, errcode_ret: ERROR_CODE) -> new(Address), Lifetime;
        clSharedMemAllocINTEL(context: handle(Context), device: handle(Device), properties: pairs(Ulong), size: SIZE,
            alignment: UINT, errcode_ret: ERROR_CODE) -> new(Address), Lifetime;
        clMemFreeINTEL(context: handle(Context), ptr: ADDRESS) -> STATUS, Lifetime;
        clMemBlockingFreeINTEL(context: handle(Context), ptr: ADDRESS) -> STATUS, Lifetime;
        clGetMemAllocInfoINTEL(context: handle(Context), ptr: ADDRESS, param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        clSetKernelArgMemPointerINTEL(kernel: handle(Kernel), arg_index: UINT, arg_value: ADDRESS) -> STATUS, Other;
        clEnqueueMemsetINTEL(command_queue: handle(Queue), dst_ptr: ADDRESS, value: INT, size: SIZE,
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Fill);
        clEnqueueMemFillINTEL(command_queue: handle(Queue), dst_ptr: ADDRESS, pattern: value(pattern_size),
            pattern_size: SIZE, size: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Fill);
        clEnqueueMemcpyINTEL(command_queue: handle(Queue), blocking: BOOL, dst_ptr: ADDRESS, src_ptr: ADDRESS,
            size: SIZE, num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        clEnqueueMigrateMemINTEL(command_queue: handle(Queue), ptr: ADDRESS, size: SIZE, flags: bits(Flags::Migration),
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Migrate);
        clEnqueueMemAdviseINTEL(command_queue: handle(Queue), ptr: ADDRESS, size: SIZE, advice: UINT,
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clCreateCommandBufferKHR(num_queues: UINT, queues: handles(Queue, num_queues), properties: pairs(Ulong),
            errcode_ret: ERROR_CODE) -> new(CommandBuffer), Lifetime;
        clFinalizeCommandBufferKHR(command_buffer: handle(CommandBuffer)) -> STATUS, Other;
        clRetainCommandBufferKHR(command_buffer: handle(CommandBuffer)) -> STATUS, Lifetime;
        clReleaseCommandBufferKHR(command_buffer: handle(CommandBuffer)) -> STATUS, Lifetime;
        clEnqueueCommandBufferKHR(num_queues: UINT, queues: handles(Queue, num_queues),
            command_buffer: handle(CommandBuffer), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::CommandBuffer);
        clGetCommandBufferInfoKHR(command_buffer: handle(CommandBuffer), param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        clRemapCommandBufferKHR(command_buffer: handle(CommandBuffer), automatic: BOOL, num_queues: UINT,
            queues: list(Handle(Queue), num_queues), num_handles: UINT, handles: list(Handle(Address), num_handles),
            handles_ret: out_list(Handle(Address), num_handles),
            errcode_ret: ERROR_CODE) -> new(CommandBuffer), Lifetime;
        clCommandNDRangeKernelKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), kernel: handle(Kernel), work_dim: UINT,
            global_work_offset: per_dimension(work_dim), global_work_size: per_dimension(work_dim),
            local_work_size: per_dimension(work_dim), num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandBarrierWithWaitListKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyBufferKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), src_buffer: handle(Memory), dst_buffer: handle(Memory), src_offset: SIZE,
            dst_offset: SIZE, size: SIZE, num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyBufferRectKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), src_buffer: handle(Memory), dst_buffer: handle(Memory), src_origin: XYZ,
            dst_origin: XYZ, region: XYZ, src_row_pitch: SIZE, src_slice_pitch: SIZE, dst_row_pitch: SIZE,
            dst_slice_pitch: SIZE, num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyBufferToImageKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), src_buffer: handle(Memory), dst_image: handle(Memory), src_offset: SIZE,
            dst_origin: XYZ, region: XYZ, num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyImageKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), src_image: handle(Memory), dst_image: handle(Memory), src_origin: XYZ,
            dst_origin: XYZ, region: XYZ, num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyImageToBufferKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), src_image: handle(Memory), dst_buffer: handle(Memory), src_origin: XYZ,
            region: XYZ, dst_offset: SIZE, num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandFillBufferKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), buffer: handle(Memory), pattern: value(pattern_size), pattern_size: SIZE,
            offset: SIZE, size: SIZE, num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandFillImageKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), image: handle(Memory), fill_color: ADDRESS, origin: XYZ, region: XYZ,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandSVMMemcpyKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), dst_ptr: ADDRESS, src_ptr: ADDRESS, size: SIZE,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandSVMMemFillKHR(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            properties: pairs(Ulong), svm_ptr: ADDRESS, pattern: value(pattern_size), pattern_size: SIZE, size: SIZE,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;

        // The same, before version 0.9.5 of cl_khr_command_buffer added `properties`.
        clCommandBarrierWithWaitListKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyBufferKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            src_buffer: handle(Memory), dst_buffer: handle(Memory), src_offset: SIZE, dst_offset: SIZE, size: SIZE,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyBufferRectKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            src_buffer: handle(Memory), dst_buffer: handle(Memory), src_origin: XYZ, dst_origin: XYZ, region: XYZ,
            src_row_pitch: SIZE, src_slice_pitch: SIZE, dst_row_pitch: SIZE, dst_slice_pitch: SIZE,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyBufferToImageKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            src_buffer: handle(Memory), dst_image: handle(Memory), src_offset: SIZE, dst_origin: XYZ, region: XYZ,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyImageKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            src_image: handle(Memory), dst_image: handle(Memory), src_origin: XYZ, dst_origin: XYZ, region: XYZ,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandCopyImageToBufferKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            src_image: handle(Memory), dst_buffer: handle(Memory), src_origin: XYZ, region: XYZ, dst_offset: SIZE,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandFillBufferKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            buffer: handle(Memory), pattern: value(pattern_size), pattern_size: SIZE, offset: SIZE, size: SIZE,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandFillImageKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            image: handle(Memory), fill_color: ADDRESS, origin: XYZ, region: XYZ, num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandSVMMemcpyKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue), dst_ptr: ADDRESS,
            src_ptr: ADDRESS, size: SIZE, num_sync_points_in_wait_list: UINT,
            sync_point_wait_list: list(Uint, num_sync_points_in_wait_list), sync_point: out(Uint),
            mutable_handle: out(Handle(Address))) -> STATUS, Other;
        clCommandSVMMemFillKHR_old(command_buffer: handle(CommandBuffer), command_queue: handle(Queue),
            svm_ptr: ADDRESS, pattern: value(pattern_size), pattern_size: SIZE, size: SIZE,
            num_sync_points_in_wait_list: UINT, sync_point_wait_list: list(Uint, num_sync_points_in_wait_list),
            sync_point: out(Uint), mutable_handle: out(Handle(Address))) -> STATUS, Other;

        // Intel's GPUs.
        clGetDeviceIDsFromVA_APIMediaAdapterINTEL(platform: handle(Platform), media_adapter_type: CONSTANT,
            media_adapter: ADDRESS, media_adapter_set: CONSTANT, num_entries: UINT,
            devices: out_handles(Device, num_entries, num_devices), num_devices: out(Uint)) -> STATUS, Other;
        clGetSupportedVA_APIMediaSurfaceFormatsINTEL(context: handle(Context), flags: bits(Flags::Memory),
            image_type: CONSTANT, plane: UINT, num_entries: UINT, va_api_formats: ADDRESS,
            num_surface_formats: out(Uint)) -> STATUS, Other;
        clCreateFromVA_APIMediaSurfaceINTEL(context: handle(Context), flags: bits(Flags::Memory), surface: ADDRESS,
            plane: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        clEnqueueAcquireVA_APIMediaSurfacesINTEL(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clEnqueueReleaseVA_APIMediaSurfacesINTEL(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clGetDeviceIDsFromDX9INTEL(platform: handle(Platform), dx9_device_source: CONSTANT, dx9_object: ADDRESS,
            dx9_device_set: CONSTANT, num_entries: UINT, devices: out_handles(Device, num_entries, num_devices),
            num_devices: out(Uint)) -> STATUS, Other;
        clCreateFromDX9MediaSurfaceINTEL(context: handle(Context), flags: bits(Flags::Memory), resource: ADDRESS,
            shared_handle: ADDRESS, plane: UINT, errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        clEnqueueAcquireDX9ObjectsINTEL(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clEnqueueReleaseDX9ObjectsINTEL(command_queue: handle(Queue), num_objects: UINT,
            mem_objects: handles(Memory, num_objects), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clCreateImageWithPropertiesINTEL(context: handle(Context), properties: pairs(Ulong), flags: bits(Flags::Memory),
            image_format: IMAGE_FORMAT, image_desc: IMAGE_DESC, host_ptr: ADDRESS,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        clCreatePerfCountersCommandQueueINTEL(context: handle(Context), device: handle(Device),
            properties: bits(Flags::Queue), configuration: UINT, errcode_ret: ERROR_CODE) -> new(Queue), Lifetime;
        clEnqueueNDCountKernelINTEL(command_queue: handle(Queue), kernel: handle(Kernel), work_dim: UINT,
            global_work_offset: per_dimension(work_dim), workgroup_count: per_dimension(work_dim),
            local_work_size: per_dimension(work_dim), num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Kernel);
        clGetKernelMaxConcurrentWorkGroupCountINTEL(command_queue: handle(Queue), kernel: handle(Kernel),
            work_dim: UINT, global_work_offset: per_dimension(work_dim), local_work_size: per_dimension(work_dim),
            suggested_work_group_count: out(Size)) -> STATUS, Other;
        clGetKernelSuggestedLocalWorkSizeINTEL(command_queue: handle(Queue), kernel: handle(Kernel), work_dim: UINT,
            global_work_offset: per_dimension(work_dim), global_work_size: per_dimension(work_dim),
            suggested_local_work_size: out_list(Size, work_dim)) -> STATUS, Other;
        clGetDeviceGlobalVariablePointerINTEL(device: handle(Device), program: handle(Program),
            global_variable_name: TEXT, global_variable_size_ret: out(Size),
            global_variable_pointer_ret: out(Handle(Address))) -> STATUS, Other;
        clGetDeviceFunctionPointerINTEL(device: handle(Device), program: handle(Program), function_name: TEXT,
            function_pointer_ret: out(Ulong)) -> STATUS, Other;

        // AMD's.
        clEnqueueCopyBufferP2PAMD(command_queue: handle(Queue), src_buffer: handle(Memory), dst_buffer: handle(Memory),
            src_offset: SIZE, dst_offset: SIZE, size: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        clConvertImageAMD(context: handle(Context), image: handle(Memory), image_format: IMAGE_FORMAT,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        clCreateBufferFromImageAMD(context: handle(Context), image: handle(Memory),
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        clGetPlaneFromImageAMD(context: handle(Context), mem: handle(Memory), plane: UINT,
            errcode_ret: ERROR_CODE) -> new(Memory), Lifetime;
        clEnqueueWaitSignalAMD(command_queue: handle(Queue), mem_object: handle(Memory), value: UINT,
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clEnqueueWriteSignalAMD(command_queue: handle(Queue), mem_object: handle(Memory), value: UINT, offset: ULONG,
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clEnqueueMakeBuffersResidentAMD(command_queue: handle(Queue), num_mem_objects: UINT,
            mem_objects: handles(Memory, num_mem_objects), blocking_make_resident: BOOL, bus_addresses: ADDRESS,
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);

        // cl_khr_command_buffer_mutable_dispatch. Before version 0.9.2, an update took a linked list.
        clUpdateMutableCommandsKHR(command_buffer: handle(CommandBuffer), num_configs: UINT,
            config_types: list(Uint, num_configs), configs: handles(Address, num_configs)) -> STATUS, Other;
        clUpdateMutableCommandsKHR_old(command_buffer: handle(CommandBuffer), mutable_config: ADDRESS) -> STATUS, Other;
        clGetMutableCommandInfoKHR(command: ADDRESS, param_name: CONSTANT, param_value_size: SIZE,
            param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;

        // cl_khr_unified_svm.
        clSVMAllocWithPropertiesKHR(context: handle(Context), properties: pairs(Ulong), svm_type_index: UINT,
            size: SIZE, errcode_ret: ERROR_CODE) -> new(Address), Lifetime;
        clSVMFreeWithPropertiesKHR(context: handle(Context), properties: pairs(Ulong), flags: ULONG,
            ptr: ADDRESS) -> STATUS, Lifetime;
        clGetSVMPointerInfoKHR(context: handle(Context), device: handle(Device), ptr: ADDRESS, param_name: CONSTANT,
            param_value_size: SIZE, param_value: answer(param_value_size, param_value_size_ret),
            param_value_size_ret: out(Size)) -> STATUS, Other;
        clGetSVMSuggestedTypeIndexKHR(context: handle(Context), required_capabilities: ULONG,
            desired_capabilities: ULONG, properties: pairs(Ulong), size: SIZE,
            suggested_svm_type_index: out(Uint)) -> STATUS, Other;

        // cl_arm_shared_virtual_memory, which rusticl has too. Each has the parameters of its namesake in the core.
        clSVMAllocARM(context: handle(Context), flags: bits(Flags::Memory), size: SIZE,
            alignment: UINT) -> new(Address), Lifetime;
        clSVMFreeARM(context: handle(Context), svm_pointer: ADDRESS) -> NOTHING, Lifetime;
        clEnqueueSVMFreeARM(command_queue: handle(Queue), num_svm_pointers: UINT,
            svm_pointers: handles(Address, num_svm_pointers), pfn_free_func: ADDRESS, user_data: ADDRESS,
            num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Other);
        clEnqueueSVMMemcpyARM(command_queue: handle(Queue), blocking_copy: BOOL, dst_ptr: ADDRESS, src_ptr: ADDRESS,
            size: SIZE, num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Copy);
        clEnqueueSVMMemFillARM(command_queue: handle(Queue), svm_ptr: ADDRESS, pattern: value(pattern_size),
            pattern_size: SIZE, size: SIZE, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Fill);
        clEnqueueSVMMapARM(command_queue: handle(Queue), blocking_map: BOOL, flags: bits(Flags::Map), svm_ptr: ADDRESS,
            size: SIZE, num_events_in_wait_list: UINT, event_wait_list: handles(Event, num_events_in_wait_list),
            event: NEW_EVENT) -> STATUS, Enqueue(Work::Map);
        clEnqueueSVMUnmapARM(command_queue: handle(Queue), svm_ptr: ADDRESS, num_events_in_wait_list: UINT,
            event_wait_list: handles(Event, num_events_in_wait_list), event: NEW_EVENT) -> STATUS, Enqueue(Work::Unmap);
        clSetKernelArgSVMPointerARM(kernel: handle(Kernel), arg_index: UINT, arg_value: ADDRESS) -> STATUS, Other;
        clSetKernelExecInfoARM(kernel: handle(Kernel), param_name: CONSTANT, param_value_size: SIZE,
            param_value: value(param_value_size)) -> STATUS, Other;
    }};
}
