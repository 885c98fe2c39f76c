//! Leaves a sheet with the boxes that its author would draw.

use opscope_ir::{Binary, Category, Kind, NodeId, Unary};
use opscope_passes::modules::GroupId;

use super::{Author, panels::MOSTLY};
use crate::{
    Card, Form, Frame, Part, Subject, Tint, View,
    numbers::counted,
    overview::{Overview, folding::Unit},
    rewire::Links,
};

/// A frame around a longer row of boxes than this would keep them all in one column.
const MOST_FRAMED: usize = 20;
/// With more outputs than this, those that are only steps on the way to others are left out.
const MOST_OUTPUTS: usize = 5;
const LONGEST_PATH: usize = 24;

impl Author<'_> {
    /// Light operators share boxes if there are more than `most_boxes`.
    pub(super) fn tidy(&self, view: View, most_boxes: usize, is_panel: bool) -> View {
        let mut view = self.overview.hidden.apply(self.overview.facts.model, view);
        self.draw_counted_loops(&mut view);
        self.draw_channel_splits(&mut view);
        self.drop_plumbing(&mut view, false);
        self.drop_plumbing(&mut view, true);
        if !is_panel {
            drop_intermediate_outputs(&mut view);
        }
        self.drop_frames(&mut view, is_panel, usize::MAX);
        self.join_cut_parts(&mut view);
        self.fuse_activations(&mut view);
        if is_panel && matches!(view.frames[0].part.as_deref(), Some(Part::Attention(_))) {
            fuse_normalizations(&mut view);
        }
        let is_crowded = view.cards.iter().filter(|card| card.form != Form::Pill).count() > most_boxes;
        self.gather_light_operators(&mut view, is_crowded);
        self.drop_frames(&mut view, is_panel, MOST_FRAMED);
        self.draw_symbols(&mut view);
        self.count_blocks(&mut view);
        view.cards.iter_mut().for_each(|card| self.name_output(card));
        view.cards.iter_mut().for_each(|card| self.put_settings_on_one_line(card, is_panel));
        view
    }

    /// What the user opened is shown as it is.
    pub(super) fn is_spelled_out(&self, card: &Card) -> bool {
        let outline = self.overview.outline;
        let holds = |node: NodeId| self.wishes.expanded.iter().any(|&group| outline.position(group, node).is_some());
        self.nodes(&card.subject).first().is_some_and(|&node| holds(node))
    }

    /// With `joins`, also what only puts the pieces of one tensor together again.
    fn drop_plumbing(&self, view: &mut View, joins: bool) {
        let (links, model) = (Links::new(view), self.overview.facts.model);
        let goes = |(index, card): (usize, &Card)| {
            let (nodes, sources) = (self.nodes(&card.subject), links.sources[index].len());
            let rejoins = |node: NodeId| {
                let is_join = matches!(model.op(node).kind, Kind::Concat | Kind::Stack);
                let is_of_data = model[node].present_inputs().all(|it| self.overview.facts.roles.source(it).is_some());
                joins && is_join && sources == 1 && is_of_data
            };
            let is_plumbing = !nodes.is_empty() && nodes.iter().all(|&node| self.is_plumbing(node) || rejoins(node));
            let is_plumbing = is_plumbing || self.prepares_a_mask(view, &links, index);
            let is_last_box = links.sources[index]
                .iter()
                .chain(&links.readers[index])
                .all(|&other| view.cards[other].form == Form::Pill);
            is_plumbing && sources > 0 && card.part.is_none() && !is_last_box && !self.is_spelled_out(card)
        };
        let gone: Vec<_> = view.cards.iter().enumerate().map(goes).collect();
        // A wire that leads only into plumbing is labelled with what comes out of it. Padding is the next layer's affair.
        let pads = |card: &Card| self.nodes(&card.subject).iter().any(|&node| model.op(node).kind == Kind::Pad);
        for index in (0..view.wires.len()).rev() {
            let is_computed = view.cards[view.wires[index].from as usize].form != Form::Pill;
            if let [next] = view.wires[index].to[..]
                && is_computed
                && gone[next as usize]
                && !pads(&view.cards[next as usize])
                && links.sources[next as usize].len() == 1
                && let [onward] = view.wires.iter().filter(|wire| wire.from == next).collect::<Vec<_>>()[..]
            {
                (view.wires[index].value, view.wires[index].label) = (onward.value, onward.label.clone());
            }
        }
        view.folded += view.bypass(&gone).iter().map(|card| card.operators).sum::<usize>();
    }

    /// Whether a card only turns an input into a mask, or adds a hidden mask to a bias, on the way into other boxes.
    fn prepares_a_mask(&self, view: &View, links: &Links, index: usize) -> bool {
        let (facts, card) = (self.overview.facts, &view.cards[index]);
        let (sources, readers) = (&links.sources[index], &links.readers[index]);
        let is_integer = |value| facts.ty(value).dtype().is_some_and(|dtype| !dtype.is_float());
        let is_mask = |&it: &usize| matches!(view.cards[it].subject, Subject::Value(value) if is_integer(value));
        let feeds_attention = readers.iter().all(|&it| view.cards[it].tint == Tint::Category(Category::Attention));
        let is_masking = match card.subject {
            Subject::Group(group) => self.overview.outline[group].synthetic && sources.iter().all(is_mask),
            Subject::Node(node) if feeds_attention => {
                let rank = facts.model[node].output(0).and_then(|it| facts.ty(it).shape()).map(<[_]>::len);
                let adds = facts.model.op(node).kind == Kind::Binary(Binary::Add) && rank == Some(4);
                sources.iter().all(is_mask) || adds && sources.len() == 1
            }
            // Keras makes negative indices count from the end.
            Subject::Node(_) => {
                let embeds = |&reader: &usize| view.cards[reader].part.as_ref().is_some_and(|part| part.embeds());
                sources.iter().all(is_mask) && readers.iter().all(embeds)
            }
            _ => false,
        };
        let is_wave = |&node: &NodeId| matches!(facts.model.op(node).kind, Kind::Unary(Unary::Sin | Unary::Cos));
        is_masking
            && !readers.is_empty()
            && readers.iter().all(|&reader| links.sources[reader].len() > 1)
            && self.is_light(card)
            && !self.nodes(&card.subject).iter().any(is_wave)
    }

    fn drop_frames(&self, view: &mut View, is_panel: bool, most_framed: usize) {
        let mut sizes = vec![0; view.frames.len()];
        view.cards.iter().flat_map(|card| view.frames_around(card)).for_each(|frame| sizes[frame] += 1);
        let links = Links::new(view);
        let longest_row = |frame: usize| {
            let mut rows = vec![0; view.cards.len()];
            for (index, _) in view.cards.iter().enumerate().filter(|it| view.frames_around(it.1).any(|it| it == frame))
            {
                rows[index] = 1 + links.sources[index].iter().map(|&source| rows[source]).max().unwrap_or(0);
            }
            rows.into_iter().max().unwrap_or(0)
        };
        let goes = |(index, frame): (usize, &Frame)| {
            let Subject::Group(group) = frame.subject else { return sizes[index] == 0 };
            let (unit, parent) = (self.unit(group), self.overview.outline[group].parent);
            let is_in_block = |parent: u32| view.frames[parent as usize].repeat > 1 || is_panel;
            let is_in_block =
                std::iter::successors(frame.parent, |&it| view.frames[it as usize].parent).any(is_in_block);
            let is_half = is_in_block && parent.is_some_and(|parent| self.is_half_a_block(unit, parent));
            let is_asked_for = self.wishes.expanded.iter().any(|&group| self.unit(group).inner == unit.inner);
            let is_panel = is_panel && index == 0;
            let is_too_long = sizes[index] > most_framed && longest_row(index) > most_framed;
            let is_needless = sizes[index] < 2 || is_too_long || self.is_loose(unit) || is_half;
            !is_panel && (sizes[index] == 0 || (frame.repeat == 1 && is_needless && !is_asked_for))
        };
        let gone: Vec<_> = view.frames.iter().enumerate().map(goes).collect();
        // A box such as `dense` would no longer say whose it is.
        let is_titled_by_name = |card: &Card| match card.subject {
            Subject::Group(group) => self.overview.heading(self.unit(group)).0 == card.title,
            _ => true,
        };
        for card in
            view.cards.iter_mut().filter(|it| it.form == Form::Module && it.part.is_none() && is_titled_by_name(it))
        {
            let Some(frame) = card.frame.filter(|&frame| gone[frame as usize]).map(|it| &view.frames[it as usize])
            else {
                continue;
            };
            let is_half = |group| {
                !self.overview.outline[group].synthetic && sizes[card.frame.unwrap_or(0) as usize] <= MOST_FRAMED
            };
            if matches!(frame.subject, Subject::Group(group) if is_half(group))
                && frame.title.len() + card.title.len() < LONGEST_PATH
                && !card.title.starts_with(&frame.title)
            {
                card.title = format!("{}.{}", frame.title, card.title);
            }
        }
        view.dissolve(&gone);
    }

    /// Only if all stages of a list can be counted, since a stage without a number would seem to be one block.
    fn count_blocks(&self, view: &mut View) {
        let stage = |card: &Card| match card.subject {
            Subject::Group(group) if card.blocks == 0 && card.repeat == 1 && card.part.is_none() => {
                Some((self.stem(self.unit(group)), self.blocks_in(self.unit(group).inner)))
            }
            _ => None,
        };
        let stages: Vec<_> = view.cards.iter().map(stage).collect();
        for (card, (stem, blocks)) in
            view.cards.iter_mut().zip(&stages).filter_map(|(card, it)| Some((card, it.as_ref()?)))
        {
            if stem.is_none() || stages.iter().flatten().all(|other| other.0 != *stem || other.1.is_some()) {
                card.blocks = blocks.unwrap_or(0);
            }
        }
    }

    /// A stage that also holds a layer to downsample has as many blocks as the row in it.
    fn blocks_in(&self, stage: GroupId) -> Option<u32> {
        let (Overview { loads, .. }, members) = (self.overview, self.compounds_in(stage));
        let is_main = |row: &&Unit| loads[row.inner].operators as f64 >= MOSTLY * loads[stage].operators as f64;
        let row = *members.iter().find(is_main).filter(|&&row| self.part(row).is_none())?;
        // With another block of the same list beside the row, its number would be too low.
        let is_kin =
            |&other: &Unit| other.inner != row.inner && self.stem(other).is_some_and(|it| Some(it) == self.stem(row));
        Some(self.overview.blocks(row).max(row.repeat)).filter(|&blocks| blocks > 1 && !members.iter().any(is_kin))
    }

    /// Boxes that are one part together, though modules keep them apart, become one.
    fn join_cut_parts(&self, view: &mut View) {
        let mut hosts: Vec<_> = (0..view.cards.len() as u32).collect();
        for last in 0..view.cards.len() {
            let mut own = self.nodes(&view.cards[last].subject).iter();
            let Some((part, nodes)) = own.find_map(|&node| self.overview.outline.cut_part(node)) else { continue };
            let real = |card: usize| self.nodes(&view.cards[card].subject).iter().filter(|&&it| !self.is_plumbing(it));
            let members: Vec<_> = (0..=last).filter(|&card| real(card).any(|node| nodes.contains(node))).collect();
            let is_only_that = |&card: &usize| {
                real(card).all(|node| nodes.contains(node))
                    && (view.cards[card].frame, view.cards[card].repeat) == (view.cards[last].frame, 1)
                    && !self.is_spelled_out(&view.cards[card])
            };
            if members.len() > 1 && members.iter().all(is_only_that) {
                let cards: Vec<_> = members.iter().map(|&card| &view.cards[card]).collect();
                view.cards[last] = self.overview.card_of_cut_part(part, nodes, &cards);
                members.into_iter().for_each(|card| hosts[card] = last as u32);
            }
        }
        view.merge(&hosts);
    }

    /// "Conv, then ReLU" is one box.
    fn fuse_activations(&self, view: &mut View) {
        let (links, model) = (Links::new(view), self.overview.facts.model);
        let mut hosts: Vec<_> = (0..view.cards.len() as u32).collect();
        for (index, sources) in links.sources.iter().enumerate() {
            let [source] = sources[..] else { continue };
            let (card, host) = (&view.cards[index], &view.cards[source]);
            let layers = self.nodes(&host.subject).iter().map(|&node| model.op(node).kind).filter(|it| it.multiplies());
            let is_convolution = layers.take(2).eq([Kind::Convolution]) && host.form == Form::Module;
            let is_activation = card.tint == Tint::Category(Category::Activation) && self.is_light(card);
            let is_alone = links.readers[source].len() == 1 && host.frame == card.frame && host.repeat == card.repeat;
            if is_convolution && is_activation && is_alone && !self.is_spelled_out(card) {
                let name = match (card.part.as_deref(), self.nodes(&card.subject)) {
                    (Some(Part::Activation { function }), _) => (*function).to_owned(),
                    (_, &[node]) => model.op(node).kind.title().map_or(card.title.clone(), str::to_owned),
                    _ => card.subtitle.split(" · ").next().filter(|it| it.len() < 12).unwrap_or(&card.title).to_owned(),
                };
                let host = &mut view.cards[source];
                *if host.part.is_some() || host.title.contains(" + ") {
                    &mut host.title
                } else {
                    &mut host.subtitle
                } += &format!(" + {name}");
                hosts[index] = source as u32;
            }
        }
        view.merge(&hosts);
    }
}

/// With the normalizations of queries and keys in their projections' boxes, all three stand in one row.
fn fuse_normalizations(view: &mut View) {
    let (links, mut hosts) = (Links::new(view), Vec::from_iter(0..view.cards.len() as u32));
    for (index, sources) in links.sources.iter().enumerate() {
        let [source] = sources[..] else { continue };
        let parts = [source, index].map(|card| view.cards[card].part.clone());
        if let [Some(Part::Linear(_)), Some(Part::Normalization(it))] = [parts[0].as_deref(), parts[1].as_deref()]
            && links.readers[source].len() == 1
        {
            view.cards[source].title += &format!(" + {}", it.method);
            hosts[index] = source as u32;
        }
    }
    view.merge(&hosts);
}

fn drop_intermediate_outputs(view: &mut View) {
    let (links, is_output) = (Links::new(view), |card: &Card| card.tint == Tint::Output && card.repeat == 1);
    let goes_on = |&source: &usize| links.readers[source].iter().any(|&it| view.cards[it].form != Form::Pill);
    let is_step = |(index, card): (usize, &Card)| is_output(card) && links.sources[index].iter().any(goes_on);
    if view.cards.iter().filter(|card| is_output(card)).count() > MOST_OUTPUTS {
        let gone: Vec<_> = view.cards.iter().enumerate().map(is_step).collect();
        let count = view.bypass(&gone).len() as u64;
        view.footnotes.extend((count > 0).then(|| format!("Not drawn: {}", counted(count, "intermediate output"))));
    }
}
