//! The C functions that stand in for OpenCL's, generated from the function table.
//!
//! Every argument is widened to a `u64` on the way in and narrowed again on the way out, so the
//! rest of the agent handles all functions alike.

use clscope_format::api::{Function, param};

use crate::dispatch_table::{DispatchTable, MAX_TABLES, TABLES};
use crate::{intercept, repeats, shortcuts};

/// Picks the integer type that the C ABI passes in the same way as a parameter of this width.
pub struct Width<const BYTES: usize>;

pub trait Abi {
    type Type: Word;
}

pub trait Word: Copy {
    fn widen(self) -> u64;
    fn narrow(value: u64) -> Self;
}

macro_rules! define_word {
    ($bytes:literal: $type:ty, |$word:pat_param| $widen:expr, |$value:pat_param| $narrow:expr) => {
        impl Abi for Width<$bytes> {
            type Type = $type;
        }

        impl Word for $type {
            #[inline(always)]
            fn widen(self) -> u64 {
                let $word = self;
                $widen
            }

            #[inline(always)]
            fn narrow($value: u64) -> Self {
                $narrow
            }
        }
    };
}

define_word!(0: (), |()| 0, |_| {});
define_word!(4: u32, |word| word.into(), |value| value as u32);
define_word!(8: u64, |word| word, |value| value);

macro_rules! param_type {
    ($name:ident, $param:ident) => {
        <Width<{ Function::$name.params()[param::$name::$param].kind.width() }> as Abi>::Type
    };
}

macro_rules! define_hooks {
    ($($([$slot:literal])? $name:ident($($param:ident: $kind:expr),* $(,)?) -> $returns:expr, $role:expr;)*) => {
        $(
            #[allow(non_snake_case, clippy::too_many_arguments, reason = "OpenCL's own")]
            mod $name {
                use super::*;

                type Returned = <Width<{ Function::$name.spec().returns.width() }> as Abi>::Type;
                // "-unwind": an exception from a callback, or a cancelled thread, passes through.
                type Next = unsafe extern "system-unwind" fn($(param_type!($name, $param)),*) -> Returned;

                pub unsafe extern "system-unwind" fn hook<const TABLE: usize>(
                    $($param: param_type!($name, $param)),*
                ) -> Returned {
                    // SAFETY: the arguments are the program's.
                    unsafe {
                        match const { repeats::concerns(Function::$name) || shortcuts::concerns(Function::$name) } {
                            true => in_short($($param,)* &TABLES[TABLE]),
                            false => in_full($($param,)* &TABLES[TABLE]),
                        }
                    }
                }

                /// # Safety
                /// The table leads to a function of this type, and the closure is given arguments for it.
                #[inline(always)]
                unsafe fn forward(table: &'static DispatchTable) -> impl Fn(&[u64]) -> u64 + Copy {
                    // SAFETY: passed on to the caller.
                    move |_args| unsafe {
                        let next = std::mem::transmute::<usize, Next>(table.next(Function::$name));
                        let returned = next($(Word::narrow(_args[param::$name::$param])),*).widen();
                        if const { repeats::outdates_arguments(Function::$name) } {
                            repeats::forget_arguments();
                        }
                        returned
                    }
                }

                /// The cheapest ways through a hook. They stand apart from the rest, to keep their stack frame small.
                #[inline(never)]
                unsafe fn in_short($($param: param_type!($name, $param),)* table: &'static DispatchTable) -> Returned {
                    // SAFETY: a hook is handed out only once its table leads to a function of this type.
                    unsafe {
                        if const { repeats::concerns(Function::$name) }
                            && let Some(returned) = repeats::pass_on(Function::$name, &[$($param.widen()),*], forward(table))
                        {
                            if returned != 0 {
                                let (args, copy) = (&[$($param.widen()),*], &mut [$($param.widen()),*]);
                                intercept::intercept_any(Function::$name, table, args, copy, &move |_| returned);
                            }
                            return Word::narrow(returned);
                        }
                        if const { shortcuts::concerns(Function::$name) }
                            && let Some(returned) = shortcuts::take::<{ Function::$name as usize }>(&[$($param.widen()),*], forward(table))
                        {
                            return Word::narrow(returned);
                        }
                        in_full($($param,)* table)
                    }
                }

                #[inline(never)]
                unsafe fn in_full($($param: param_type!($name, $param),)* table: &'static DispatchTable) -> Returned {
                    let (args, copy) = (&[$($param.widen()),*], &mut [$($param.widen()),*]);
                    // SAFETY: as in `in_short`.
                    Word::narrow(unsafe {
                        if const { intercept::is_common(Function::$name) } {
                            intercept::intercept::<{ Function::$name as usize }>(Function::$name, table, args, copy, forward(table))
                        } else {
                            intercept::intercept_any(Function::$name, table, args, copy, &forward(table))
                        }
                    })
                }
            }
        )*

        fn address_in_table<const TABLE: usize>(function: Function) -> usize {
            match function { $(Function::$name => $name::hook::<TABLE> as *const () as usize),* }
        }
    };
}

clscope_format::with_function_table!(define_hooks);

pub fn address(table: usize, function: Function) -> usize {
    macro_rules! each_table {
        ($($table:literal)*) => { [$(address_in_table::<$table>),*] };
    }
    const BY_TABLE: [fn(Function) -> usize; MAX_TABLES] = each_table!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    BY_TABLE[table](function)
}

/// Whether `address` is one of the hooks for `function`.
pub fn is_hook(function: Function, address: usize) -> bool {
    (0..MAX_TABLES).any(|table| self::address(table, function) == address)
}
