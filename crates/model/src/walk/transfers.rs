//! How many bytes a transfer moves, which each function says in its own way.

use std::sync::LazyLock;

use clscope_format::api::{Function, Object, Work};
use clscope_format::arguments::Arguments;
use rustc_hash::FxHashMap;

use super::objects::{Detail, Objects, number};

/// The positions of the parameters that matter, by function.
struct Positions {
    size: Option<usize>,
    sizes: Option<usize>,
    region: Option<usize>,
    image: Option<usize>,
    objects: Option<usize>,
    pointer: Option<usize>,
}

static POSITIONS: LazyLock<Vec<Positions>> = LazyLock::new(|| {
    let positions = |function: &Function| {
        let first_of = |names: &[&str]| names.iter().find_map(|name| function.position(name));
        Positions {
            size: first_of(&["size"]),
            sizes: first_of(&["sizes"]),
            region: first_of(&["region"]),
            image: first_of(&["image", "src_image", "dst_image"]),
            objects: first_of(&["mem_objects"]),
            pointer: first_of(&["mapped_ptr", "svm_ptr"]),
        }
    };
    Function::ALL.iter().map(positions).collect()
});

#[derive(Default)]
pub struct Transfers {
    /// An unmap names only a pointer, which can be mapped more than once.
    mapped: FxHashMap<u64, Vec<Option<u64>>>,
}

impl Transfers {
    pub fn bytes(
        &mut self,
        function: Function,
        work: Work,
        arguments: &Arguments,
        returned: u64,
        objects: &Objects,
    ) -> Option<u64> {
        let at = &POSITIONS[function as usize];
        let pointer = at.pointer.map_or(returned, |pointer| number(arguments, pointer));
        if work == Work::Unmap {
            let sizes = self.mapped.get_mut(&pointer)?;
            let size = sizes.pop()?;
            if sizes.is_empty() {
                self.mapped.remove(&pointer);
            }
            return size;
        }
        let size = size(at, arguments, objects);
        if work == Work::Map {
            self.mapped.entry(pointer).or_default().push(size);
        }
        size
    }
}

fn size(at: &Positions, arguments: &Arguments, objects: &Objects) -> Option<u64> {
    let list = |position| arguments.recorded(position).numbers();
    let memory = |handle| match objects.get(Object::Memory, handle)?.detail {
        Detail::Memory { size, pixel_size } => Some((size, pixel_size)),
        _ => None,
    };
    if let Some(size) = at.size {
        arguments.recorded(size).number()
    } else if let Some(region) = at.region {
        let unit = at.image.map_or(Some(1), |image| memory(number(arguments, image))?.1)?;
        <[u64; 3]>::try_from(list(region)).ok()?.into_iter().try_fold(unit, u64::checked_mul)
    } else if let Some(objects) = at.objects {
        list(objects).iter().try_fold(0, |sum: u64, &handle| sum.checked_add(memory(handle)?.0?))
    } else {
        // A size of zero, or no list, stands for the whole of an allocation.
        let sizes = Some(list(at.sizes?)).filter(|sizes| !sizes.is_empty() && !sizes.contains(&0))?;
        sizes.iter().try_fold(0, |sum: u64, &size| sum.checked_add(size))
    }
}
