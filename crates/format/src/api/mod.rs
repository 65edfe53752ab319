//! The OpenCL API as data. One table yields the agent's hooks, the encoder, the decoder and the
//! names, so adding a function is adding a row to `table.rs`.

pub mod cl;
mod kind;
pub mod names;
mod shorthand;
mod table;

pub use kind::{Kind, Length, Object, Returns, Role, Scalar, Work};

/// The most parameters that any function has.
pub const MAX_PARAMS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// The parameter's name, as the specification spells it.
    pub name: &'static str,
    pub kind: Kind,
}

/// One row of the table, with the positions of the parameters that many functions share.
#[derive(Debug)]
pub struct Spec {
    pub name: &'static str,
    /// The function's place in `cl_icd_dispatch`. Most extension functions have none.
    pub slot: Option<usize>,
    pub params: &'static [Param],
    pub returns: Returns,
    pub role: Role,
    pub has_outputs: bool,
    pub error_code: Option<usize>,
    pub queue: Option<usize>,
    pub kernel: Option<usize>,
    pub blocking: Option<usize>,
    /// The position of the list of events that the call, or its command, waits for.
    pub wait_list: Option<usize>,
    /// The position at which an enqueue returns its command's event.
    pub event: Option<usize>,
    /// The positions of the output that the driver fills in part, and of the one in which it says how far.
    pub counted_output: Option<(usize, usize)>,
}

impl Spec {
    const fn new(row: &'static str, slot: &[usize], params: &'static [Param], returns: Returns, role: Role) -> Self {
        assert!(params.len() <= MAX_PARAMS);
        let mut spec = Self {
            name: name_of_row(row),
            slot: slot.first().copied(),
            params,
            returns,
            role,
            has_outputs: false,
            error_code: None,
            queue: None,
            kernel: None,
            blocking: None,
            wait_list: None,
            event: None,
            counted_output: None,
        };
        let mut index = 0;
        while index < params.len() {
            let Param { name, kind } = params[index];
            spec.has_outputs |= kind.is_output();
            match kind {
                Kind::ErrorCode => spec.error_code = Some(index),
                Kind::Scalar(Scalar::Handle(Object::Queue)) => spec.queue = Some(index),
                Kind::Scalar(Scalar::Handle(Object::Kernel)) => spec.kernel = Some(index),
                Kind::List(Scalar::Handle(Object::Event), _) => spec.wait_list = Some(index),
                Kind::Output(Scalar::Handle(Object::Event)) => spec.event = Some(index),
                Kind::OutputList { count: Some(count), .. } | Kind::Answer { size: count, .. } => {
                    spec.counted_output = Some((index, count));
                }
                Kind::Scalar(Scalar::Bool) if matches!(before_underscore(name).as_bytes(), b"blocking") => {
                    spec.blocking = Some(index);
                }
                _ => {}
            }
            index += 1;
        }
        spec
    }
}

/// The name of a row's function. A row for a function's earlier signature ends in `_old`.
const fn name_of_row(row: &str) -> &str {
    match row.as_bytes() {
        [name @ .., b'_', b'o', b'l', b'd'] => row.split_at(name.len()).0,
        _ => row,
    }
}

const fn before_underscore(name: &str) -> &str {
    let mut end = 0;
    while end < name.len() && name.as_bytes()[end] != b'_' {
        end += 1;
    }
    name.split_at(end).0
}

macro_rules! define_functions {
    ($($([$slot:literal])? $name:ident($($param:ident: $kind:expr),* $(,)?) -> $returns:expr, $role:expr;)*) => {
        /// An OpenCL function. Its number is on disk.
        #[allow(non_camel_case_types, reason = "spelled as in the specification")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u16)]
        pub enum Function { $($name),* }

        impl Function {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        /// The position of each parameter of each function: `param::clFinish::command_queue`.
        #[allow(non_snake_case, non_camel_case_types, non_upper_case_globals, reason = "as specified")]
        pub mod param {$(
            pub mod $name {
                #[allow(dead_code, reason = "one function has no parameters")]
                enum Position { $($param),* }
                $(pub const $param: usize = Position::$param as usize;)*
            }
        )*}

        const SPECS: &[Spec] = &[$({
            #[allow(unused_imports, reason = "not every row refers to its own parameters")]
            use {param::$name::*, shorthand::*};
            const PARAMS: &[Param] = &[$(Param { name: stringify!($param), kind: $kind }),*];
            Spec::new(stringify!($name), &[$($slot)?], PARAMS, $returns, $role)
        }),*];
    };
}

crate::with_function_table!(define_functions);

impl Function {
    pub const COUNT: usize = Self::ALL.len();

    #[inline]
    pub fn from_id(id: u64) -> Option<Self> {
        Self::ALL.get(usize::try_from(id).ok()?).copied()
    }

    /// Every row with this name: more than one where an extension changed a signature, newest first.
    pub fn named(name: &str) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |function| function.name() == name)
    }

    #[inline(always)]
    pub const fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }

    pub const fn name(self) -> &'static str {
        self.spec().name
    }

    #[inline(always)]
    pub const fn params(self) -> &'static [Param] {
        self.spec().params
    }

    /// The position of the parameter with this name.
    pub fn position(self, name: &str) -> Option<usize> {
        self.params().iter().position(|param| param.name == name)
    }

    /// Whether a GPU's driver may complete this function's command with no kernel and no copy.
    #[inline]
    pub fn may_need_no_kernel(self) -> bool {
        matches!(self.spec().role, Role::Enqueue(Work::Other | Work::Migrate))
            || matches!(self, Self::clEnqueueSVMMap | Self::clEnqueueSVMUnmap)
    }

    /// Whether this function's calls are needed to know objects by name, even outside the recording.
    pub fn names_objects(self) -> bool {
        let counts_references = self.name().starts_with("clRetain") || self.name().starts_with("clRelease");
        match self.spec().role {
            Role::Build => true,
            Role::Lifetime => !counts_references,
            _ => {
                matches!(self, Self::clGetPlatformIDs | Self::clGetDeviceIDs | Self::clSetProgramSpecializationConstant)
            }
        }
    }
}
