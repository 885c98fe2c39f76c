//! What must hold of every drawing, on random diagrams.

use opscope_layout::{Block, Diagram, Direction, Drawing, Frame, Net, Point, Rect, Size, lay_out, overlong_edges};
use proptest::{collection::vec, option, prelude::*, sample::Index, test_runner::RngSeed};

fn size(widest: i32, tallest: i32) -> impl Strategy<Value = Size> {
    (20..widest, 10..tallest).prop_map(|(width, height)| Size::new(width, height))
}

/// Frames hold runs of consecutive blocks, so forward edges leave them acyclic too.
fn diagram(cyclic: bool) -> impl Strategy<Value = Diagram> {
    let blocks = vec((size(140, 70), 0..5u32, 0..12u32, size(120, 30)), 2..36);
    let nets = vec((any::<Index>(), vec(any::<Index>(), 1..4), option::of(size(90, 16))), 0..44);
    (blocks, nets).prop_map(move |(blocks, nets)| {
        let (mut diagram, mut open) = (Diagram::default(), Vec::new());
        for (size, weight, step, title) in blocks {
            if step == 0 {
                diagram.frames.push(Frame { parent: open.last().copied(), title, badge: Size::new(30, 20) });
                open.push(diagram.frames.len() as u32 - 1);
            } else if step < 3 {
                open.pop();
            }
            diagram.blocks.push(Block { size, frame: open.last().copied(), weight });
        }
        let count = diagram.blocks.len();
        for (source, targets, label) in nets {
            let source = source.index(count - 1);
            let first = if cyclic { 0 } else { source + 1 };
            let targets = targets.iter().map(|target| (first + target.index(count - first)) as u32).collect();
            diagram.nets.push(Net { source: source as u32, targets, label });
        }
        diagram
    })
}

fn direction() -> impl Strategy<Value = Direction> {
    prop_oneof![Just(Direction::Down), Just(Direction::Right)]
}

fn span(a: Point, b: Point) -> Rect {
    Rect::new(a.x.min(b.x), a.y.min(b.y), (a.x - b.x).abs(), (a.y - b.y).abs())
}

fn contains(outer: Rect, inner: Rect) -> bool {
    outer.x <= inner.x && outer.y <= inner.y && inner.right() <= outer.right() && inner.bottom() <= outer.bottom()
}

/// Every straight stretch of every edge, with its net.
fn stretches(diagram: &Diagram, drawing: &Drawing) -> Vec<(usize, Rect)> {
    let mut all = Vec::new();
    for (index, (net, route)) in diagram.nets.iter().zip(&drawing.routes).enumerate() {
        for target in 0..net.targets.len() {
            all.extend(route.path(target).windows(2).map(|pair| (index, span(pair[0], pair[1]))));
        }
    }
    all
}

fn assert_sound(diagram: &Diagram, drawing: &Drawing) {
    let mut solids = drawing.blocks.clone();
    for (net, route) in diagram.nets.iter().zip(&drawing.routes) {
        assert_eq!(route.label.map(|label| Size::new(label.width, label.height)), net.label);
        solids.extend(route.label);
        for (index, &target) in net.targets.iter().enumerate() {
            let path = route.path(index);
            assert!(contains(drawing.blocks[net.source as usize], span(path[0], path[0])));
            assert!(contains(drawing.blocks[target as usize], span(path[path.len() - 1], path[path.len() - 1])));
        }
    }
    for ((frame, rect), &title) in diagram.frames.iter().zip(&drawing.frames).zip(&drawing.titles) {
        solids.push(Rect::at(title, frame.title));
        solids.push(Rect::at(Point::new(rect.right() - frame.badge.width, rect.y), frame.badge));
    }
    let stretches = stretches(diagram, drawing);
    let page = Rect::at(Point::default(), drawing.size);
    for (index, solid) in solids.iter().enumerate() {
        assert!(contains(page, *solid), "{solid:?} is off the page");
        assert!(!solids[..index].iter().any(|other| other.overlaps(*solid)), "{solid:?} is overlapped");
        assert!(!stretches.iter().any(|(_, stretch)| stretch.overlaps(*solid)), "an edge runs through {solid:?}");
    }
    for (index, &(net, a)) in stretches.iter().enumerate() {
        for &(_, b) in stretches[..index].iter().filter(|other| other.0 != net) {
            let upright = a.width == 0 && b.width == 0 && a.x == b.x && a.y < b.bottom() && b.y < a.bottom();
            let level = a.height == 0 && b.height == 0 && a.y == b.y && a.x < b.right() && b.x < a.right();
            assert!(!upright && !level, "two nets share {a:?} and {b:?}");
        }
    }
    for (block, rect) in diagram.blocks.iter().zip(&drawing.blocks) {
        assert!(rect.width >= block.size.width && rect.height >= block.size.height);
        let around: Vec<_> =
            std::iter::successors(block.frame, |&frame| diagram.frames[frame as usize].parent).collect();
        for (frame, outline) in (0..).zip(&drawing.frames) {
            assert!(if around.contains(&frame) { contains(*outline, *rect) } else { !outline.overlaps(*rect) });
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 300, ..ProptestConfig::default() })]

    #[test]
    fn acyclic_diagrams_are_sound_and_flow_one_way(diagram in diagram(false), direction in direction()) {
        let drawing = lay_out(diagram.clone(), direction);
        assert_sound(&diagram, &drawing);
        for net in &diagram.nets {
            for &target in &net.targets {
                let (from, to) = (drawing.blocks[net.source as usize], drawing.blocks[target as usize]);
                let forward = if direction == Direction::Down { from.bottom() < to.y } else { from.right() < to.x };
                prop_assert!(forward);
            }
        }
    }

    #[test]
    fn cyclic_diagrams_are_sound(diagram in diagram(true), direction in direction()) {
        assert_sound(&diagram, &lay_out(diagram.clone(), direction));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_thread_count_changes_nothing(diagram in diagram(true)) {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| lay_out(diagram.clone(), Direction::Down))
        };
        prop_assert_eq!(on(1), on(3));
    }
}

fn chain(length: u32) -> Diagram {
    Diagram {
        blocks: vec![Block { size: Size::new(40, 20), frame: None, weight: 1 }; length as usize],
        nets: (1..length).map(|next| Net { source: next - 1, targets: vec![next], label: None }).collect(),
        ..Diagram::default()
    }
}

#[test]
fn a_very_deep_chain_is_one_straight_line() {
    let drawing = lay_out(chain(70_000), Direction::Down);
    assert_eq!(drawing.size.width, 40);
    assert!(drawing.routes.iter().all(|route| route.path(0).len() == 2));
}

#[test]
fn only_the_longest_of_too_many_long_edges_become_stubs() {
    let mut diagram = chain(400);
    diagram.nets[0].targets.push(399);
    assert_eq!(overlong_edges(&diagram, 0), []);
    (1..199).for_each(|net| diagram.nets[net].targets.push(399 - net as u32));
    assert_eq!(overlong_edges(&diagram, u64::from(u32::MAX)), []);
    let stubs = overlong_edges(&diagram, 0);
    assert!(stubs.contains(&(0, 1)) && !stubs.contains(&(190, 1)) && stubs.iter().all(|edge| edge.1 == 1));
}
