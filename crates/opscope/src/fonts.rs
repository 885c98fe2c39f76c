//! The system's fonts, for scripts that the bundled one lacks.

/// Upright, regular and sans-serif faces come first.
pub fn offer(is_enough: &mut dyn FnMut(&[u8], u32) -> bool) {
    let mut system = fontdb::Database::new();
    system.load_system_fonts();
    let mut faces: Vec<_> = system.faces().collect();
    faces.sort_by_key(|face| {
        let name = &face.post_script_name;
        (face.style != fontdb::Style::Normal, face.weight.0.abs_diff(400), !name.contains("Sans"), name)
    });
    _ = faces.iter().any(|face| system.with_face_data(face.id, &mut *is_enough) == Some(true));
}
