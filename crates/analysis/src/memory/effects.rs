//! What each function does to the lives of objects, and which memory it touches.

use std::sync::LazyLock;

use clscope_format::api::{Function, Kind, Object, Returns, Role, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Unchanged,
    /// The function returns a new object.
    Creates(Object),
    /// The function writes new objects to the parameter at this position.
    CreatesInto(Object, usize),
    Retains(Object),
    Releases(Object),
    /// The function frees the addresses at this position.
    Frees(usize),
}

pub struct Effects {
    pub life: Life,
    /// The positions of the memory objects, and of the addresses, that its command uses.
    pub objects: Vec<usize>,
    pub addresses: Vec<usize>,
    /// Whether its command is a dispatch of the kernel that it takes.
    pub launches: bool,
}

impl Effects {
    #[inline]
    pub fn of(function: Function) -> &'static Self {
        static ALL: LazyLock<Vec<Effects>> =
            LazyLock::new(|| Function::ALL.iter().copied().map(Effects::new).collect());
        &ALL[function as usize]
    }

    fn new(function: Function) -> Self {
        let spec = function.spec();
        let is_command = matches!(spec.role, Role::Enqueue(_)) || spec.name.starts_with("clCommand");
        let handles = |object| {
            let is_handle = |&at: &usize| is_command && spec.params[at].kind.item(0) == Some(Scalar::Handle(object));
            (0..spec.params.len()).filter(is_handle).collect()
        };
        Self {
            life: life(function),
            objects: handles(Object::Memory),
            addresses: handles(Object::Address),
            launches: is_command && spec.kernel.is_some(),
        }
    }
}

fn life(function: Function) -> Life {
    use Function::*;
    let spec = function.spec();
    let listed = spec.params.iter().enumerate().find_map(|(at, param)| match param.kind {
        Kind::OutputList { item: Scalar::Handle(object), .. } => Some(Life::CreatesInto(object, at)),
        _ => None,
    });
    match (function, spec.returns, spec.params.first().map(|param| param.kind)) {
        (clSVMFree | clSVMFreeARM | clMemFreeINTEL | clMemBlockingFreeINTEL, ..) => Life::Frees(1),
        (clEnqueueSVMFree | clEnqueueSVMFreeARM, ..) => Life::Frees(2),
        (clSVMFreeWithPropertiesKHR, ..) => Life::Frees(3),
        (clLinkProgram, ..) => Life::Creates(Object::Program),
        _ if spec.role != Role::Lifetime => {
            spec.event.map_or(Life::Unchanged, |at| Life::CreatesInto(Object::Event, at))
        }
        (_, Returns::Handle(object), _) => Life::Creates(object),
        (.., Some(Kind::Scalar(Scalar::Handle(object)))) if spec.name.starts_with("clRetain") => Life::Retains(object),
        (.., Some(Kind::Scalar(Scalar::Handle(object)))) if spec.name.starts_with("clRelease") => {
            Life::Releases(object)
        }
        _ => listed.unwrap_or(Life::Unchanged),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_that_makes_keeps_or_frees_an_object_is_understood() {
        for &function in Function::ALL.iter().filter(|function| function.spec().role == Role::Lifetime) {
            assert_ne!(life(function), Life::Unchanged, "{function:?}");
        }
    }
}
