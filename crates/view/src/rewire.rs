//! Takes cards and frames out of a finished view.

use rustc_hash::FxHashSet;

use crate::{Card, View, Wire};

/// For each card, the cards that it reads and those that read it, each once.
pub(crate) struct Links {
    pub sources: Vec<Vec<usize>>,
    pub readers: Vec<Vec<usize>>,
}

impl Links {
    pub fn new(view: &View) -> Self {
        let (mut sources, mut readers) = (vec![Vec::new(); view.cards.len()], vec![Vec::new(); view.cards.len()]);
        let mut seen = FxHashSet::default();
        let edges = view.wires.iter().flat_map(|wire| wire.to.iter().map(|&to| (wire.from as usize, to as usize)));
        for (from, to) in edges.filter(|&edge| seen.insert(edge)) {
            sources[to].push(from);
            readers[from].push(to);
        }
        Self { sources, readers }
    }
}

/// Which cards lie at or beyond `starts`, going by `Links::sources` or `Links::readers`.
pub(crate) fn reach(next: &[Vec<usize>], starts: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let (mut reached, mut waiting) = (vec![false; next.len()], Vec::from_iter(starts));
    while let Some(card) = waiting.pop() {
        if !std::mem::replace(&mut reached[card], true) {
            waiting.extend(&next[card]);
        }
    }
    reached
}

impl View {
    /// Leads the wires past the cards that are `gone`, and returns those.
    pub(crate) fn bypass(&mut self, gone: &[bool]) -> Vec<Card> {
        let mut onward = vec![Vec::new(); gone.len()];
        for wire in self.wires.extract_if(.., |wire| gone[wire.from as usize]) {
            onward[wire.from as usize].extend(wire.to);
        }
        let mut kept = 0;
        let places: Vec<u32> = gone.iter().map(|&gone| (kept, kept += u32::from(!gone)).0).collect();
        for wire in &mut self.wires {
            let mut seen: FxHashSet<u32> = wire.to.iter().copied().collect();
            let mut next = 0;
            while let Some(&card) = wire.to.get(next) {
                wire.to.extend(onward[card as usize].iter().filter(|&&card| seen.insert(card)));
                next += 1;
            }
            wire.to = wire.to.iter().filter(|&&card| !gone[card as usize]).map(|&card| places[card as usize]).collect();
            wire.from = places[wire.from as usize];
        }
        self.sequence.clear();
        self.wires.retain(|wire| !wire.to.is_empty());
        let mut goes = gone.iter();
        self.cards.extract_if(.., |_| goes.next() == Some(&true)).collect()
    }

    /// Makes each card part of its host, with its operators and its wires. A host is its own host.
    pub(crate) fn merge(&mut self, hosts: &[u32]) {
        for (card, &host) in hosts.iter().enumerate().filter(|&(card, &host)| host as usize != card) {
            self.cards[host as usize].operators += std::mem::take(&mut self.cards[card].operators);
            self.cards[host as usize].file_index = None;
        }
        let kept: Vec<_> = (0..hosts.len()).filter(|&card| hosts[card] as usize == card).collect();
        let place = |card: u32| kept.partition_point(|&other| other < hosts[card as usize] as usize) as u32;
        for wire in &mut self.wires {
            wire.from = place(wire.from);
            let mut seen = FxHashSet::from_iter([wire.from]);
            wire.to = wire.to.iter().map(|&card| place(card)).filter(|&card| seen.insert(card)).collect();
        }
        self.wires.retain(|wire| !wire.to.is_empty());
        self.sequence.iter_mut().for_each(|pair| *pair = (place(pair.0), place(pair.1)));
        self.cards = kept.iter().map(|&card| self.cards[card].clone()).collect();
    }

    /// Leaves what the frames that are `gone` hold to the frames around them.
    pub(crate) fn dissolve(&mut self, gone: &[bool]) {
        let (mut places, mut kept) = (Vec::<Option<u32>>::new(), 0);
        for (frame, &gone) in self.frames.iter_mut().zip(gone) {
            frame.parent = frame.parent.and_then(|parent| places[parent as usize]);
            places.push(if gone { frame.parent } else { Some(kept) });
            kept += u32::from(!gone);
        }
        self.cards.iter_mut().for_each(|card| card.frame = card.frame.and_then(|frame| places[frame as usize]));
        let mut goes = gone.iter();
        self.frames.retain(|_| goes.next() == Some(&false));
    }

    /// Gives wires these words in place of their shapes, and leaves one of those that join the same cards.
    pub(crate) fn label_wires(&mut self, words: impl Fn(&Wire) -> Option<&'static str>) {
        let mut seen = FxHashSet::default();
        self.wires.retain_mut(|wire| {
            let Some(words) = words(wire) else { return true };
            (wire.value, wire.label) = (None, words.to_owned());
            wire.to.retain(|&to| seen.insert((wire.from, to)));
            !wire.to.is_empty()
        });
    }

    /// The frames around a card, from the inside out.
    pub(crate) fn frames_around(&self, card: &Card) -> impl Iterator<Item = usize> {
        std::iter::successors(card.frame, |&frame| self.frames[frame as usize].parent).map(|frame| frame as usize)
    }
}
