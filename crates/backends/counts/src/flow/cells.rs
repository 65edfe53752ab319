//! The places that hold values, and which of them may be the same memory.

/// A variable, or all the memory that some pointers may point to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cell(u32);

#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// It can be reached by an address, so no store is known to replace it.
    pub is_memory: bool,
    /// Other work-items see it.
    pub is_shared: bool,
    pub is_written: bool,
    /// It is reached as more than one type, so its members cannot be told apart.
    pub is_punned: bool,
}

/// Disjoint sets of cells. Those in one set may overlap, and are treated as one.
#[derive(Clone, Default)]
pub struct Cells {
    parents: Vec<u32>,
    traits: Vec<Traits>,
}

impl Cell {
    /// For a variable, the memory that it points to or, if it is an array, holds.
    pub fn pointee(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Cells {
    /// Adds a variable's cell, and that of its [`Cell::pointee`].
    pub fn variable(&mut self) -> Cell {
        let first = self.parents.len() as u32;
        self.parents.extend([first, first + 1]);
        self.traits.extend([Traits::default(), Traits { is_memory: true, ..Traits::default() }]);
        Cell(first)
    }

    pub fn len(&self) -> usize {
        self.parents.len()
    }

    /// The cell that stands for the whole set.
    pub fn find(&self, mut cell: Cell) -> Cell {
        while self.parents[cell.index()] != cell.0 {
            cell = Cell(self.parents[cell.index()]);
        }
        cell
    }

    pub fn traits(&self, cell: Cell) -> Traits {
        self.traits[self.find(cell).index()]
    }

    pub fn traits_mut(&mut self, cell: Cell) -> &mut Traits {
        let set = self.find(cell);
        &mut self.traits[set.index()]
    }

    pub fn unite(&mut self, one: Cell, other: Cell) {
        let (a, b) = (self.traits(one), self.traits(other));
        let sets = [self.find(one), self.find(other)];
        // Pointers are mostly made from older ones, so this keeps the trees flat.
        let oldest = sets[0].min(sets[1]);
        for cell in sets.into_iter().chain([one, other]) {
            self.parents[cell.index()] = oldest.0;
        }
        self.traits[oldest.index()] = Traits {
            is_memory: true,
            is_shared: a.is_shared | b.is_shared,
            is_written: a.is_written | b.is_written,
            is_punned: a.is_punned | b.is_punned,
        };
    }
}
