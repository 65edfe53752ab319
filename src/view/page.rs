//! The page itself, with its script and style inside it. Its policy lets those two run, and nothing else.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::Viewed;

const SCRIPT: &str = include_str!("../../web/dist/viewer.js");
const STYLE: &str = include_str!("../../web/dist/viewer.css");

/// For a page that asks the server.
pub fn served() -> String {
    html(&policy("'self'"), "")
}

/// A page that needs no server, and a sentence for each kind of detail that it lacks.
pub fn standalone(viewed: &Viewed) -> Result<(String, Vec<String>)> {
    let (snapshot, omissions) = viewed.snapshot()?;
    // In JSON, `<` occurs only in strings. Without it, no text from the trace can end the element.
    let json = snapshot.to_string().replace('<', "\\u003c");
    let data = format!(r#"<script type="application/json" id="snapshot">{json}</script>"#);
    Ok((html(&policy("'none'"), &data), omissions))
}

pub fn policy(may_connect_to: &str) -> String {
    let [script, style] = [SCRIPT, STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; connect-src {may_connect_to}; \
         img-src data:; base-uri 'none'; form-action 'none'"
    )
}

fn html(policy: &str, data: &str) -> String {
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>clscope</title>
<style>{STYLE}</style>
<body>
<noscript>The viewer needs JavaScript.</noscript>
<div id="app"></div>
{data}
<script>{SCRIPT}</script>
"#
    )
}
