//! What the pictures of some real models show, before any layout.

use opscope_formats::{ReadOptions, read};
use opscope_ir::{GraphId, Model};
use opscope_passes::{
    costs::{Attribution, Costs},
    modules::{Outline, Roles},
    shapes::{self, Overrides},
};
use opscope_view::{Facts, Folding, Form, Hidden, Overview, Page, PageKind, Part, View, Wishes, flat};

const MODELS: [&str; 4] =
    ["onnx/resnet50-noweights.onnx.gz", "zoo/vit.onnx.gz", "keras/transformer.json", "stablehlo/scanned-generic.mlir"];

/// A page on which everything fits.
const PAGE: Page = Page { width: 1, height: 1, boxes: 64, measure: &|_| (1, 1) };

fn model(name: &str) -> Model {
    let bytes = std::fs::read(format!("{}/../../tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    read(bytes, &ReadOptions::default()).unwrap().model
}

fn with_overview<T>(model: &Model, look: impl FnOnce(Facts<'_>, &Overview<'_>) -> T) -> T {
    let shapes = shapes::infer(model, &Overrides::default());
    let roles = Roles::with_types(model, |value| shapes.ty(value));
    let attribution = std::sync::Arc::new(Attribution::new(model));
    let outline = Outline::new(model, &roles, &shapes, &attribution);
    let costs = Costs::new(attribution, &shapes);
    let (facts, hidden) = (Facts { model, shapes: &shapes, roles: &roles }, Hidden::default());
    look(facts, &Overview::new(facts, &outline, &costs, outline.root(GraphId::MAIN), Folding::default(), hidden))
}

fn figure(overview: &Overview<'_>) -> View {
    overview.figure(PageKind::Figure, &PAGE, &Wishes::default()).unwrap()
}

#[test]
fn every_picture_accounts_for_every_operator_and_joins_every_box() {
    for name in MODELS {
        let model = model(name);
        with_overview(&model, |facts, overview| {
            let depths = (0..4).map(|depth| overview.view(&overview.open_to_depth(depth)));
            for view in depths.chain([figure(overview), flat(facts)]) {
                assert_eq!(view.operators(), model.nodes.len(), "{name}");
                let mut is_joined = vec![false; view.cards.len()];
                let ends = view.wires.iter().flat_map(|wire| wire.to.iter().chain([&wire.from]));
                ends.for_each(|&card| is_joined[card as usize] = true);
                let loose = view.cards.iter().zip(is_joined).find(|(card, joined)| !joined && card.form != Form::Pill);
                assert!(loose.is_none(), "{name}: {loose:?}");
            }
        });
    }
}

#[test]
fn resnet_is_four_stages_and_one_enlarged_block() {
    let view = with_overview(&model(MODELS[0]), |_, overview| figure(overview));
    let stages: Vec<_> = view.cards.iter().filter(|card| card.blocks > 0).map(|it| (&*it.title, it.blocks)).collect();
    assert_eq!(stages, [("layer1", 3), ("layer2", 4), ("layer3", 6), ("layer4", 3)]);
    let [panel] = view.panels[..] else { panic!("{:?}", view.panels) };
    let inside = view.cards.iter().filter(|card| card.frame == Some(panel.frame));
    let kernels = inside.filter_map(|card| match card.part.as_deref()? {
        Part::Convolution(convolution) => Some(convolution.kernel[0]),
        _ => None,
    });
    assert_eq!(kernels.collect::<Vec<_>>(), [1, 3, 1]);
}

#[test]
fn a_scan_over_layers_is_a_repeat_without_its_counter() {
    let view = with_overview(&model(MODELS[3]), |_, overview| figure(overview));
    let bodies: Vec<_> = view.frames.iter().filter(|frame| frame.is_body).map(|frame| frame.repeat).collect();
    assert_eq!(bodies, [3]);
    assert_eq!(view.cards.iter().filter(|card| card.form == Form::Pill).count(), 2);
}
