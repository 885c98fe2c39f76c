//! Many short lists in one allocation.

use std::ops::{Index, Range};

#[derive(Clone, Debug, Default)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Gathers items into the lists that they name, keeping their order.
    pub fn new(count: usize, entries: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        // Counts are kept two places on, so that filling moves each start into its own place.
        let mut starts = vec![0u32; count + 2];
        entries.clone().for_each(|(list, _)| starts[list as usize + 2] += 1);
        for i in 2..starts.len() {
            starts[i] += starts[i - 1];
        }
        let mut items = vec![T::default(); starts[count + 1] as usize];
        entries.for_each(|(list, item)| {
            let next = &mut starts[list as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }
}

impl<T> Lists<T> {
    /// Where a run of lists lies among all items.
    pub fn span(&self, lists: Range<u32>) -> Range<usize> {
        self.starts[lists.start as usize] as usize..self.starts[lists.end as usize] as usize
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<T> Index<u32> for Lists<T> {
    type Output = [T];

    fn index(&self, list: u32) -> &[T] {
        &self.items[self.span(list..list + 1)]
    }
}

/// The vertices of a graph, each before its successors. Those on or after a cycle are left out.
pub fn topological_order<T>(count: usize, successors: &Lists<T>, head: impl Fn(&T) -> u32) -> Vec<u32> {
    let mut waiting = vec![0u32; count];
    successors.items().iter().for_each(|edge| waiting[head(edge) as usize] += 1);
    let mut order: Vec<u32> = (0..count as u32).filter(|&vertex| waiting[vertex as usize] == 0).collect();
    let mut next = 0;
    while let Some(&vertex) = order.get(next) {
        for edge in &successors[vertex] {
            let successor = head(edge);
            waiting[successor as usize] -= 1;
            if waiting[successor as usize] == 0 {
                order.push(successor);
            }
        }
        next += 1;
    }
    order
}
