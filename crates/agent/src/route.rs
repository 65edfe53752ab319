//! A route is one way down to a driver: a loader's layer chain, a patched dispatch table, or one
//! platform's extension functions. A process can hold several loaders and drivers, and a C
//! function pointer carries no data, so each route has its own copy of every hook.

use std::sync::atomic::{AtomicUsize, Ordering::*};

use clscope_format::api::Function;

use crate::hooks;

/// Each costs a small trampoline per function. Real processes use two or three.
pub const MAX_ROUTES: usize = 16;

pub static ROUTES: [Route; MAX_ROUTES] =
    [const { Route { next: [const { AtomicUsize::new(0) }; Function::COUNT], base: AtomicUsize::new(0) } }; MAX_ROUTES];
static CLAIMED: AtomicUsize = AtomicUsize::new(0);

pub struct Route {
    next: [AtomicUsize; Function::COUNT],
    /// The index of the route that has the core functions: this one, unless it holds extensions only.
    base: AtomicUsize,
}

impl Route {
    /// A new route, unless all are taken.
    pub fn claim() -> Option<&'static Self> {
        let index = CLAIMED.fetch_add(1, AcqRel);
        let route = ROUTES.get(index)?;
        route.base.store(index, Release);
        Some(route)
    }

    /// Sends this route's hook for `function` to `address`, and returns the hook. Fails if the
    /// hook already leads somewhere else.
    pub fn connect(&'static self, function: Function, address: usize) -> Option<usize> {
        match self.next[function as usize].compare_exchange(0, address, AcqRel, Acquire) {
            Err(other) if other != address => None,
            _ => Some(hooks::address(self.index(), function)),
        }
    }

    /// Like [`Route::connect`], on whichever route beside this one has room.
    pub fn connect_extension(&'static self, function: Function, address: usize) -> Option<usize> {
        let base = self.base().index();
        let siblings = || ROUTES.iter().take(CLAIMED.load(Acquire)).filter(|route| route.base.load(Acquire) == base);
        // A patched table's own empty slots stay empty: the agent must not call what is not there.
        let has_room = |route: &&Route| route.index() != base || function.spec().slot.is_none();
        let known = siblings().filter(|route| route.next(function) == address);
        known.chain(siblings().filter(has_room)).find_map(|route| route.connect(function, address)).or_else(|| {
            let route = Self::claim()?;
            route.base.store(base, Release);
            route.connect(function, address)
        })
    }

    /// The function that the hook forwards to, or 0.
    #[inline(always)]
    pub fn next(&self, function: Function) -> usize {
        self.next[function as usize].load(Acquire)
    }

    #[inline]
    pub fn base(&self) -> &'static Self {
        &ROUTES[self.base.load(Relaxed) % MAX_ROUTES]
    }

    fn index(&self) -> usize {
        (std::ptr::from_ref(self) as usize - ROUTES.as_ptr() as usize) / size_of::<Self>()
    }
}
