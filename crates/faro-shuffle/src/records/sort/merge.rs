//! Merges sorted runs, holding one frame of each. Of equal keys, that of the earlier run comes first.

use std::cmp::Ordering;

use super::Rules;
use super::spill::{Cursor, Run};
use crate::Result;
use crate::records::record::Record;

/// The memory that merging `runs` takes.
pub fn memory(runs: &[Run]) -> usize {
    runs.iter().map(cost).sum()
}

/// How many of the first `runs` can be merged in `budget`. Two always are, or merging would never end.
pub fn fan_in(runs: &[Run], budget: usize) -> usize {
    let fitting = runs.iter().scan(budget, |left, run| left.checked_sub(cost(run)).map(|rest| *left = rest));
    fitting.count().max(2).min(runs.len())
}

fn cost(run: &Run) -> usize {
    run.largest_frame() + size_of::<Cursor>() + size_of::<Head>()
}

/// The next record of one run.
#[derive(Clone, Copy)]
struct Head {
    prefix: u64,
    cursor: usize,
}

pub struct Merge {
    rules: Rules,
    cursors: Vec<Cursor>,
    /// A binary heap with the least record on top. The standard one cannot compare through `cursors`.
    heap: Vec<Head>,
    begun: bool,
}

impl Merge {
    pub fn new(runs: &[Run], rules: Rules) -> Result<Self> {
        let mut cursors: Vec<_> = runs.iter().map(Run::open).collect();
        let mut heap = Vec::with_capacity(runs.len());
        for (index, cursor) in cursors.iter_mut().enumerate() {
            if cursor.advance()? {
                heap.push(Head { prefix: rules.prefix(cursor.current().0), cursor: index });
            }
        }
        let mut merge = Self { rules, cursors, heap, begun: false };
        (0..merge.heap.len() / 2).rev().for_each(|at| merge.sift_down(at));
        Ok(merge)
    }

    pub fn advance(&mut self) -> Result<bool> {
        if std::mem::replace(&mut self.begun, true)
            && let Some(top) = self.heap.first_mut()
        {
            let cursor = &mut self.cursors[top.cursor];
            if cursor.advance()? {
                top.prefix = self.rules.prefix(cursor.current().0);
            } else {
                self.heap.swap_remove(0);
            }
            self.sift_down(0);
        }
        Ok(!self.heap.is_empty())
    }

    #[inline]
    pub fn current(&self) -> Record<'_> {
        self.cursors[self.heap[0].cursor].current()
    }

    fn sift_down(&mut self, mut at: usize) {
        while let left = 2 * at + 1
            && left < self.heap.len()
        {
            let child = left + usize::from(left + 1 < self.heap.len() && self.precedes(left + 1, left));
            if !self.precedes(child, at) {
                return;
            }
            self.heap.swap(at, child);
            at = child;
        }
    }

    #[inline]
    fn precedes(&self, a: usize, b: usize) -> bool {
        let (a, b) = (self.heap[a], self.heap[b]);
        if a.prefix != b.prefix {
            return a.prefix < b.prefix;
        }
        let key = |head: Head| self.cursors[head.cursor].current().0;
        self.rules.compare(key(a), key(b)).then(a.cursor.cmp(&b.cursor)) == Ordering::Less
    }
}
