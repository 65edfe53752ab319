//! How busy the cores have been, which is not measured on Windows.

#[derive(Clone, Copy, Debug)]
pub struct CoreTimes;

impl CoreTimes {
    pub fn now() -> Option<Self> {
        None
    }

    pub fn busy_since(self, _: Self) -> Option<(u32, f64)> {
        None
    }
}
