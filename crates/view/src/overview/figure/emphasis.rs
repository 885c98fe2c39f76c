//! Lets the data stand out: conditioning is pale and to the side, and a shape is written only where it changes.

use crate::{
    Form, Part, Tint, View, Wire,
    rewire::{Links, reach},
};

/// A value that steers this many boxes along the way of the data, or a whole stack, is conditioning.
const MANY_READERS: usize = 3;
/// It takes no more of the model's work than this to compute.
const MOST_WORK: f32 = 0.05;

pub fn set_conditioning_aside(view: &mut View) {
    let links = Links::new(view);
    lighten_modulators(view, &links);
    let mut asides = vec![false; view.cards.len()];
    let is_in_stack = |card: usize| view.frames_around(&view.cards[card]).any(|frame| view.frames[frame].repeat > 1);
    let behind = |card: usize| reach(&links.sources, [card]);
    let work = |cards: &[bool]| -> u64 {
        view.cards.iter().zip(cards).filter(|it| *it.1).map(|it| u64::from(it.0.weight)).sum()
    };
    for (card, readers) in links.readers.iter().enumerate().filter(|it| !it.1.is_empty()) {
        let before = behind(card);
        let members = || view.cards.iter().zip(&before).filter(|it| *it.1).map(|it| it.0);
        let has_other_data = |&reader: &usize| {
            let others = reach(&links.sources, links.sources[reader].iter().copied().filter(|&it| it != card));
            let is_apart = (0..others.len()).any(|it| others[it] && !before[it] && links.sources[it].is_empty());
            is_apart
                && view.cards[reader].form == Form::Module
                && (readers.len() >= 2 * MANY_READERS || work(&others) > work(&before))
        };
        let is_slight = members().all(|card| card.frame.is_none())
            && members().filter_map(|card| card.share).sum::<f32>() <= MOST_WORK;
        let steers_many = readers.len() >= MANY_READERS || readers.iter().all(|&reader| is_in_stack(reader));
        if is_slight && steers_many && readers.iter().all(has_other_data) {
            asides.iter_mut().zip(before).for_each(|(aside, before)| *aside |= before);
        }
    }
    // What also feeds the data stays with it, and so does all before it.
    let feeds_data = |card: usize| {
        let is_data = |&reader: &usize| !asides[reader] && links.sources[reader].iter().all(|&source| asides[source]);
        asides[card] && links.readers[card].iter().any(is_data)
    };
    let kept = reach(&links.sources, (0..asides.len()).filter(|&card| feeds_data(card)).collect::<Vec<_>>());
    let is_state = |card: usize| {
        let is_family = view.cards[card].tint == Tint::Output && view.cards[card].repeat > 1;
        is_family && !links.sources[card].is_empty() && links.sources[card].iter().all(|&source| is_in_stack(source))
    };
    view.asides = (0..asides.len()).filter(|&it| asides[it] && !kept[it] || is_state(it)).map(|it| it as u32).collect();
    view.asides.iter().for_each(|&card| view.cards[card as usize].weight = 0);
    for wire in view.wires.iter_mut().filter(|wire| links.readers[wire.from as usize].len() >= MANY_READERS) {
        wire.quiet |= view.asides.contains(&wire.from);
    }
}

/// The straight path leads through what is normalized, and not through what computes its scale and shift.
fn lighten_modulators(view: &mut View, links: &Links) {
    let is_normalization = |&card: &usize| matches!(view.cards[card].part.as_deref(), Some(Part::Normalization(_)));
    let Some(first) = view.cards.iter().position(|card| card.part.as_deref() == Some(&Part::Modulation)) else {
        return;
    };
    let (data, others): (Vec<_>, Vec<_>) = links.sources[first].iter().copied().partition(is_normalization);
    if !data.is_empty() {
        let (data, others) = (reach(&links.sources, data), reach(&links.sources, others));
        (0..data.len()).filter(|&card| others[card] && !data[card]).for_each(|card| view.cards[card].weight = 0);
    }
}

pub fn keep_shapes_that_change(view: &mut View) {
    // An input's label also names its type.
    let brings = |label: &str, shape: &str| label == shape || label.split_once(' ').is_some_and(|it| it.1 == shape);
    let is_known = |wire: &Wire| {
        let is_result = wire.to.iter().any(|&card| view.cards[card as usize].form == Form::Pill);
        let mut incoming = view.wires.iter().filter(|other| other.to.contains(&wire.from) && other.from != wire.from);
        !is_result && incoming.any(|other| brings(&other.label, &wire.label))
    };
    let known: Vec<_> = view.wires.iter().map(is_known).collect();
    view.wires.iter_mut().zip(known).filter(|it| it.1).for_each(|it| it.0.label.clear());
}
