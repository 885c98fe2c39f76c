//! Views that are made by hand, as each back end draws them.

use opscope_ir::Category;
use opscope_render::{Direction, Raster, Scene, Theme};
use opscope_view::{Card, Form, Tint, View, Wire};
use serde_json::Value;

/// A chain of boxes, with a further edge from the first to the last.
fn scene(titles: &[&str], direction: Direction) -> Scene {
    let cards = titles.iter().map(|title| Card::new(Form::Module, Tint::Category(Category::Layer), title)).collect();
    let last = titles.len() as u32 - 1;
    let wire = |from, to| Wire { value: None, from, to: vec![to], label: "2×8".to_owned(), quiet: false };
    let wires = (0..last).map(|from| wire(from, from + 1)).chain([wire(0, last)]).collect();
    Scene::new(View { cards, wires, ..View::default() }, direction)
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    bytes
}

/// Each box as its left, top, width and height.
fn boxes(scene: &Scene) -> Vec<[f64; 4]> {
    let geometry: Value = serde_json::from_slice(&written(|out| scene.write_geometry(out))).unwrap();
    let sides = |node: &Value| ["x", "y", "width", "height"].map(|key| node[key].as_f64().unwrap());
    geometry["nodes"].as_array().unwrap().iter().map(sides).collect()
}

#[test]
fn boxes_follow_each_other_within_the_picture_and_grow_with_their_text() {
    for (direction, axis) in [(Direction::Right, 0), (Direction::Down, 1)] {
        let scene = scene(&["In", "A title that needs much more room", "Out"], direction);
        let (boxes, size) = (boxes(&scene), [scene.size().width, scene.size().height].map(f64::from));
        assert!(boxes.array_windows().all(|[a, b]| a[axis] + a[axis + 2] < b[axis]), "{boxes:?}");
        assert!(boxes.iter().all(|it| (0..2).all(|axis| it[axis] > 0.0 && it[axis] + it[axis + 2] < size[axis])));
        assert!(boxes[1][2] > 2.0 * boxes[0][2], "{boxes:?}");
    }
}

#[test]
fn markup_in_a_title_stays_text() {
    let scene = scene(&["</text><script>", "a & b"], Direction::Down);
    let svg = String::from_utf8(written(|out| scene.write_svg(Theme::Light, 1.0, out))).unwrap();
    assert!(svg.contains(">&#60;/text&#62;&#60;script&#62;</text>") && svg.contains(">a &#38; b</text>"), "{svg}");
    assert!(!svg.contains("<script"));
}

#[test]
fn a_bitmap_has_its_boxes_and_their_text_where_the_geometry_says() {
    let scene = scene(&["First", "Second"], Direction::Down);
    for theme in [Theme::Light, Theme::Dark] {
        let bytes = written(|out| scene.write_png(theme, Raster::fit(scene.size(), 1.0), None, out));
        let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        assert_eq!((frame.width as i32, frame.height as i32), (scene.size().width, scene.size().height));
        let at = |x: usize, y: usize| &pixels[y * frame.line_size + x * frame.color_type.samples()..][..3];
        assert_eq!(at(0, 0), theme.paper().0);
        for [x, y, width, height] in boxes(&scene).into_iter().map(|sides| sides.map(|side| side as usize)) {
            let (middle, fill) = (y + height / 2, at(x + 4, y + height / 2));
            assert_ne!(fill, at(0, 0));
            assert!((x + 4..x + width - 4).any(|x| at(x, middle)[0].abs_diff(fill[0]) > 100), "the box has no text");
        }
    }
}

#[test]
fn a_pdf_is_the_same_every_time_and_embeds_its_font() {
    let pdf = || written(|out| scene(&["First", "Second"], Direction::Down).write_pdf(Theme::Print, 1.0, None, out));
    let first = pdf();
    assert!(first.starts_with(b"%PDF-") && memchr::memmem::find(&first, b"/FontFile").is_some());
    assert_eq!(first, pdf());
}
