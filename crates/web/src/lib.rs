//! The engine as the web app's WebAssembly module. `app/workers/worker.js` runs it, and is its host.
//!
//! An instance shows one model. It cannot unwind or give memory back, so the page ends it to cancel a job or to turn
//! to another model.

#![cfg(target_arch = "wasm32")]

mod folder;
mod host;
mod opening;

use std::{cell::RefCell, panic};

use opscope_engine::{Response, Shown, progress};
use opscope_render::html;
use serde_json::json;

use self::host::Call;

thread_local! {
    static SHOWN: RefCell<Shown> = RefCell::default();
}

#[expect(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn start() {
    panic::set_hook(Box::new(|fault| host::tell(&Call::Panic { message: &fault.to_string() })));
    progress::listen(|name| host::tell(&Call::Phase { name }));
}

/// Answers the request that the host holds: a topic, a space, and a body.
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn ask(length: usize) {
    let request = host::take_text(length);
    let (topic, body) = request.split_once(' ').unwrap_or((&request, ""));
    host::respond(&answer(topic, body).unwrap_or_else(|error| Response::failure(&error.to_string(), None)));
}

fn answer(topic: &str, body: &str) -> serde_json::Result<Response> {
    Ok(match topic {
        "open" => match opening::open(&serde_json::from_str(body)?) {
            Ok(shown) => {
                let mut status = shown.status();
                status["remarks"] = json!(shown.explorer.as_ref().map(|explorer| &explorer.warnings));
                SHOWN.set(shown);
                Response::json(&status)
            }
            Err(refusal) => refusal,
        },
        "formats" => Response::json(&json!(opscope_formats::FORMATS.iter().map(|it| it.title).collect::<Vec<_>>())),
        _ if let Some(font) = html::font(topic) => Response::Binary(font.into()),
        _ => SHOWN.with_borrow(|shown| shown.answer(topic, body.as_bytes(), &|| true))?,
    })
}
