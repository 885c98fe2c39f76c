use opscope_formats::{FORMATS, ReadOptions, read};

#[test]
fn the_manual_lists_each_format_with_its_extensions() {
    let manual = include_str!("../../../../docs/formats/README.md");
    let without_link = |cell: &str| cell.split(']').next().unwrap().trim_matches([' ', '[']).to_lowercase();
    let rows = manual.lines().skip_while(|line| !line.starts_with("|---")).skip(1);
    let mut listed: Vec<_> = rows
        .take_while(|line| line.starts_with('|'))
        .map(|row| row.split('|').skip(1).take(2).map(without_link).collect::<Vec<_>>())
        .collect();
    let row = |format: &opscope_formats::Format| {
        let extensions: Vec<_> = format.extensions.iter().map(|extension| format!("`.{extension}`")).collect();
        vec![format.title.to_lowercase(), extensions.join(", ")]
    };
    let mut registered: Vec<_> = FORMATS.iter().map(row).collect();
    listed.sort();
    registered.sort();
    assert_eq!(listed, registered);
}

#[test]
fn what_is_no_model_is_answered_with_every_format() {
    let hint = read(&b"%PDF-1.7"[..], &ReadOptions::default()).unwrap_err().hint.unwrap();
    assert!(FORMATS.iter().all(|format| hint.contains(format.title)), "{hint}");
}
