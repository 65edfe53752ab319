use clscope_model::{DeviceId, KernelId, entry};
use rustc_hash::FxHashMap;

/// A value for each kernel on each device, in the order in which they were met. A kernel that stays on its device is
/// found without hashing.
pub struct ByKernel<T> {
    values: Vec<((KernelId, DeviceId), T)>,
    /// By kernel, the place of its latest value.
    latest: Vec<usize>,
    places: FxHashMap<(KernelId, DeviceId), usize>,
}

impl<T> Default for ByKernel<T> {
    fn default() -> Self {
        Self { values: Vec::new(), latest: Vec::new(), places: FxHashMap::default() }
    }
}

impl<T: Default> ByKernel<T> {
    #[inline(always)]
    pub fn entry(&mut self, kernel: KernelId, device: DeviceId) -> &mut T {
        let mut place = *entry(&mut self.latest, kernel);
        if self.values.get(place).is_none_or(|(key, _)| *key != (kernel, device)) {
            place = self.find(kernel, device);
        }
        &mut self.values[place].1
    }

    #[cold]
    fn find(&mut self, kernel: KernelId, device: DeviceId) -> usize {
        self.latest[kernel] = *self.places.entry((kernel, device)).or_insert_with(|| {
            self.values.push(((kernel, device), T::default()));
            self.values.len() - 1
        });
        self.latest[kernel]
    }

    pub fn iter(&self) -> impl Iterator<Item = &((KernelId, DeviceId), T)> {
        self.values.iter()
    }

    pub fn into_vec(self) -> Vec<((KernelId, DeviceId), T)> {
        self.values
    }
}
