//! The web console's files. It is a client of the API like any other.

use std::fs::read_to_string;
use std::path::PathBuf;

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::Html;
use axum::routing::get;
use tower_http::services::ServeDir;
use tower_http::set_header::SetResponseHeaderLayer;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const ABSENT: &str = "<!doctype html><html lang=en><title>Fanfare</title><h1>The console is not installed</h1>\
    <p>The container image has it. Elsewhere, run <code>make console</code> in a checkout of Fanfare, and start dm-api with \
    <code>--console-dir</code> set to that checkout's <code>console/dist</code>, or to a copy of it.";

#[derive(clap::Args)]
#[command(next_help_heading = "Console")]
pub struct ConsoleArgs {
    /// The folder that `make console` has built, to serve at /console/. The image sets it
    #[arg(long, env = "FANFARE_CONSOLE_DIR")]
    console_dir: Option<PathBuf>,
}

pub fn routes(ConsoleArgs { console_dir }: ConsoleArgs) -> Router {
    let built = console_dir
        .and_then(|folder| Some((read_to_string(folder.join("index.html")).ok()?, folder)));
    let pages = match built {
        // Each screen has an address, and the one page shows them all.
        Some((page, folder)) => {
            let assets =
                Router::new().nest_service("/console/assets", ServeDir::new(folder.join("assets")));
            let page = get(async move |OriginalUri(uri)| Html(page_at(uri.path(), &page)));
            let files = ServeDir::new(&folder).append_index_html_on_directories(false);
            with_header(assets, (CACHE_CONTROL, "no-cache"))
                .nest_service("/console", files.fallback(page))
        }
        None => Router::new().nest_service(
            "/console",
            get(async || (StatusCode::NOT_FOUND, Html(ABSENT))),
        ),
    };
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        // After a rollback the page is older than a browser's copy, and so would pass for unchanged.
        (CACHE_CONTROL, "no-store"),
    ];
    headers.into_iter().fold(pages, with_header)
}

/// Its links are relative, so that they work under whatever prefix a proxy has taken off.
fn page_at(path: &str, page: &str) -> String {
    let depth = path.matches('/').count().saturating_sub(1);
    page.replace("=\"./", &format!("=\"{}console/", "../".repeat(depth)))
}

fn with_header(pages: Router, (name, value): (HeaderName, &'static str)) -> Router {
    pages.route_layer(SetResponseHeaderLayer::if_not_present(
        name,
        HeaderValue::from_static(value),
    ))
}
