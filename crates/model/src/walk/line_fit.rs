//! A least-squares line through launches' times and some other property of theirs, `x`, by Welford's method.

#[derive(Default)]
pub struct LineFit {
    count: f64,
    pub mean_x: f64,
    pub mean_ns: f64,
    x_squares: f64,
    ns_squares: f64,
    products: f64,
}

impl LineFit {
    pub fn add(&mut self, x: f64, ns: f64) {
        let (x_before, ns_before) = (x - self.mean_x, ns - self.mean_ns);
        self.count += 1.0;
        self.mean_x += x_before / self.count;
        self.mean_ns += ns_before / self.count;
        self.x_squares += x_before * (x - self.mean_x);
        self.ns_squares += ns_before * (ns - self.mean_ns);
        self.products += x_before * (ns - self.mean_ns);
    }

    /// `None` unless `x` has varied.
    pub fn slope(&self) -> Option<f64> {
        (self.x_squares > 0.0).then(|| self.products / self.x_squares)
    }

    pub fn freedom(&self) -> f64 {
        self.count - 2.0
    }

    /// The standard error of the fit's `slope`.
    pub fn error_of(&self, slope: f64) -> f64 {
        ((self.ns_squares - slope * self.products).max(0.0) / self.freedom() / self.x_squares).sqrt()
    }
}
