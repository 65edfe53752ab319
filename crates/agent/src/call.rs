//! The call in progress, and what can be read of it.

use clscope_format::api::{Function, Kind, Length, Object, Returns, Scalar, cl};

use crate::dispatch_table::DispatchTable;
use crate::driver::{Driver, Live};
use crate::intercept::{ANY, known};
use crate::memory;
use crate::process::contain;
use crate::thread::Thread;

/// An OpenCL call in progress. Its pointers and handles are the program's, and valid while it lives. How each is read
/// goes by the function table, so a wrong position gives nothing.
pub struct Call<'a> {
    state: CallState<'a>,
    /// The arguments as the driver gets them.
    forwarded: &'a mut [u64],
}

/// The read-only part of a [`Call`].
#[derive(Clone, Copy)]
pub struct CallState<'a> {
    pub function: Function,
    pub thread: &'static Thread,
    pub dispatch: &'static DispatchTable,
    /// The arguments as the program gave them.
    pub args: &'a [u64],
    pub status: i32,
    /// What the driver returned.
    pub returned: u64,
}

impl<'a> std::ops::Deref for Call<'a> {
    type Target = CallState<'a>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.state
    }
}

impl<'a> Call<'a> {
    /// # Safety
    /// `args` are a program's arguments for that function, through that dispatch table, and `forwarded` equals them.
    #[inline(always)]
    pub unsafe fn new(
        function: Function,
        thread: &'static Thread,
        dispatch: &'static DispatchTable,
        args: &'a [u64],
        forwarded: &'a mut [u64],
    ) -> Self {
        Self { state: CallState { function, thread, dispatch, args, status: 0, returned: 0 }, forwarded }
    }

    /// A copy of the call, to pass to other functions. Were the call itself lent out, the compiler would no longer know
    /// which OpenCL function it is to, and would leave every function's work in every hook.
    #[inline(always)]
    pub fn copy(&mut self) -> Call<'_> {
        Call { state: self.state, forwarded: self.forwarded }
    }

    /// Runs `work` on a copy of the call, as [`contain`] does. The compiler leaves a large closure out of line, and there
    /// knows the function only from `F`. It also forgets what it knew of whatever the closure borrows.
    #[inline(always)]
    pub fn contain<const F: usize, T>(&mut self, work: impl FnOnce(Call<'_>) -> T) -> Option<T> {
        if F == ANY {
            return contain(|| work(self.copy()));
        }
        let Call { state, forwarded } = self.copy();
        contain(move || {
            let function = known::<F>(state.function);
            let count = function.params().len();
            work(Call {
                state: CallState { function, args: &state.args[..count], ..state },
                forwarded: &mut forwarded[..count],
            })
        })
    }

    #[inline(always)]
    pub fn driver(&self) -> Driver {
        Driver::of(self.dispatch)
    }

    #[inline(always)]
    pub fn succeeded(&self) -> bool {
        self.status == cl::SUCCESS
    }

    #[inline(always)]
    pub fn forwarded(&self, param: usize) -> u64 {
        self.forwarded[param]
    }

    #[inline(always)]
    pub fn all_forwarded(&self) -> &[u64] {
        self.forwarded
    }

    /// Gives the driver another argument than the program's.
    ///
    /// # Safety
    /// It suits the parameter, and whatever it points to outlives the call.
    #[inline(always)]
    pub unsafe fn forward(&mut self, param: usize, value: u64) {
        self.forwarded[param] = value;
    }

    /// # Safety
    /// The driver has just returned this from the call, or the agent answers as it would.
    #[inline(always)]
    pub unsafe fn take_result(&mut self, returned: u64) {
        let spec = self.function.spec();
        self.state.returned = returned;
        self.state.status = match spec.returns {
            Returns::Status => returned as i32,
            _ => spec.error_code.and_then(|code| self.output(code)).unwrap_or(0) as i32,
        };
    }

    /// The number that the driver wrote to an output, or the first four bytes of its answer to a query.
    #[inline(always)]
    pub fn output(&self, param: usize) -> Option<u64> {
        let width = match self.function.params().get(param)?.kind {
            Kind::Output(scalar) => scalar.width(),
            Kind::ErrorCode => 4,
            Kind::Answer { capacity, .. } if self.args[capacity] >= 4 => 4,
            _ => return None,
        };
        // SAFETY: the pointer is the call's, and by the table it has that much room.
        unsafe { memory::item(self.forwarded[param], 0, width) }
    }

    /// The items of a list whose length another argument gives. For a list of strings, their addresses.
    #[inline]
    pub fn items(&self, param: usize) -> impl Iterator<Item = u64> {
        let (width, count) = match self.function.params().get(param).map(|param| param.kind) {
            Some(Kind::List(item, Length::Given(count))) => (item.width(), self.args[count]),
            Some(Kind::List(item, Length::Dimensions(count))) => (item.width(), self.args[count].min(3)),
            Some(Kind::Blobs { count, .. }) => (size_of::<usize>(), self.args[count]),
            Some(Kind::OutputList { item, capacity, count: Some(count) }) if self.succeeded() => {
                (item.width(), self.output(count).unwrap_or(0).min(self.args[capacity]))
            }
            _ => return memory::numbers(&[], 1),
        };
        // SAFETY: the pointer is the call's, and by the table it has that many items.
        let list = unsafe { memory::bytes(self.args[param], (count as usize).saturating_mul(width)) };
        memory::numbers(list.unwrap_or_default(), width)
    }

    /// The object that an argument names.
    #[inline]
    pub fn object(&self, param: usize) -> Live<'_> {
        let kind = match self.function.params()[param].kind {
            Kind::Scalar(Scalar::Handle(kind)) if !self.function.name().starts_with("clRelease") => kind,
            _ => Object::Address,
        };
        // SAFETY: the program gives the driver the same handle, and keeps the object alive until the call returns.
        unsafe { Live::new(self.driver(), kind, self.args[param]) }
    }

    /// The objects in a list that the call takes, or has filled.
    #[inline]
    pub fn objects(&self, param: usize) -> impl Iterator<Item = Live<'_>> {
        let kind = match self.function.params()[param].kind.item(0) {
            Some(Scalar::Handle(kind)) => kind,
            _ => Object::Address,
        };
        // SAFETY: as in `object`.
        self.items(param).map(move |handle| unsafe { Live::new(self.driver(), kind, handle) })
    }

    /// The object that the call returns.
    pub fn created(&self) -> Option<Live<'_>> {
        let (Returns::Handle(kind), 1..) = (self.function.spec().returns, self.returned) else { return None };
        // SAFETY: no one else has the handle before the call returns.
        Some(unsafe { Live::new(self.driver(), kind, self.returned) })
    }

    /// The event of a command that the call has enqueued. One that the agent asked for lives until it is held.
    #[inline(always)]
    pub fn new_event(&self) -> Option<Live<'_>> {
        let event =
            self.output(self.function.spec().event.filter(|_| self.succeeded())?).filter(|&event| event != 0)?;
        // SAFETY: as in `created`.
        Some(unsafe { Live::new(self.driver(), Object::Event, event) })
    }
}
