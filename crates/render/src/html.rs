//! The viewer's files, and the two pages that are made of them: one to serve, and one that needs nothing else.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

macro_rules! modules {
    ($($name:literal)*) => { &[$((concat!($name, ".js"), include_str!(concat!("../web/", $name, ".js")))),*] };
}

const MODULES: &[(&str, &str)] = modules! {
    "address" "app" "camera" "catalog" "details" "dom" "files" "gestures" "inspector" "main" "markers" "minimap"
    "numbers" "offline" "overview" "painter" "place" "rankings" "save" "scene" "search" "served" "shortcuts" "sketch" "stage"
    "theme" "toolbar" "trace" "tree" "viewer" "weight"
};
const UNPACK: &str = include_str!("../web/unpack.js");
const PAGE: &str = include_str!("../web/index.html");
const STYLES: [&str; 3] =
    [include_str!("../web/base.css"), include_str!("../web/stage.css"), include_str!("../web/panels.css")];
const FONTS: [(&str, &[u8]); 2] = [("regular.ttf", notosans::REGULAR_TTF), ("bold.ttf", notosans::BOLD_TTF)];

/// The content security policy of the served page.
pub const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                          img-src data:; base-uri 'none'; form-action 'none'";
const OFFLINE_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; \
                              img-src data:; base-uri 'none'; form-action 'none'";

/// One of the files that the served page asks for, with its media type.
pub fn file(name: &str) -> Option<(&'static str, Vec<u8>)> {
    let module = MODULES.iter().find(|module| module.0 == name);
    (module.map(|module| ("text/javascript; charset=utf-8", module.1.into())))
        .or_else(|| font(name).map(|font| ("font/ttf", font.into())))
        .or_else(|| (name == "style.css").then(|| ("text/css; charset=utf-8", STYLES.concat().into())))
}

pub fn font(name: &str) -> Option<&'static [u8]> {
    FONTS.iter().find(|font| font.0 == name).map(|font| font.1)
}

/// `boot` is what the page's script starts from, and `formats` what the file dialog says that it opens.
pub fn served_page(boot: &Value, formats: &str) -> String {
    let preloads: Vec<_> =
        MODULES.iter().map(|(name, _)| format!(r#"<link rel="modulepreload" href="{name}">"#)).collect();
    let head = format!(r#"<link rel="stylesheet" href="style.css">{}"#, preloads.concat());
    page(&head, [script_safe(boot).as_str()], r#"<script type="module" src="main.js"></script>"#).replacen(
        "<!-- formats -->",
        formats,
        1,
    )
}

/// Packs data for [`offline_page`]; the script unpacks it when it is needed.
pub fn pack(data: &[u8]) -> String {
    pack_together([data], false)
}

/// The same for pieces in a row, of which only one need be in memory. `hurries` gives up a little size for much time.
pub fn pack_together(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>, hurries: bool) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), if hurries { Compression::new(2) } else { Compression::default() });
    let written = pieces.into_iter().try_for_each(|piece| encoder.write_all(piece.as_ref()));
    BASE64_STANDARD.encode(written.and_then(|()| encoder.finish()).expect("writing to memory succeeds"))
}

/// `boot` is an object with members. `parts` are [packed](pack), and named as the script asks for them.
pub fn offline_page(boot: &Value, parts: Vec<(String, String)>) -> String {
    let fonts = FONTS.iter().map(|(name, data)| ((*name).to_owned(), pack(data)));
    let (parts, boot): (Vec<_>, _) = (fonts.chain(parts).collect(), script_safe(boot));
    // The parts may be hundreds of megabytes, and need no escapes, so they are copied only once.
    let members = parts.iter().flat_map(|(name, packed)| [",\"", name, "\":\"", packed, "\""]).skip(1);
    let json = [r#"{"parts":{""#].into_iter().chain(members).chain(["},", &boot[1..]]);
    let styles = STYLES.concat();
    let head =
        format!(r#"<meta http-equiv="Content-Security-Policy" content="{OFFLINE_POLICY}"><style>{styles}</style>"#);
    let modules = pack(json!(MODULES).to_string().as_bytes());
    page(&head, json, &format!(r#"<script data-modules="{modules}">{UNPACK}</script>"#))
}

/// Without `<`, no name in a model can end the element.
fn script_safe(json: &Value) -> String {
    json.to_string().replace('<', "\\u003c")
}

fn page<'a>(head: &str, boot: impl IntoIterator<Item = &'a str>, script: &str) -> String {
    let page = PAGE.replacen("<!-- head -->", head, 1);
    let (before, after) = page.split_once("<!-- scripts -->").expect("the page has a place for scripts");
    let mut pieces = vec![before, r#"<script type="application/json" id="boot">"#];
    boot.into_iter().for_each(|piece| pieces.push(piece));
    pieces.extend(["</script>", script, after]);
    pieces.concat()
}
