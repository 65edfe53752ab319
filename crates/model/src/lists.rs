//! Lists that are indexed by ids, which turn up in no fixed order.

/// Entry `index` of a list that grows to hold it.
#[inline(always)]
pub fn entry<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    #[cold]
    fn grow<T: Default>(list: &mut Vec<T>, length: usize) {
        list.resize_with(length, T::default);
    }
    if index >= list.len() {
        grow(list, index + 1);
    }
    &mut list[index]
}
