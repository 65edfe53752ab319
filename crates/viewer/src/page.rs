//! The page itself, with its script and style inside it. Its policy lets those two run, and nothing else.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::Viewed;
use crate::snapshot::{MAX_BYTES, Snapshot};

/// The script and the style that `web/` is built into. The binary embeds them, since a package cannot hold files from
/// outside its folder.
#[derive(Clone, Copy)]
pub struct Bundle {
    pub script: &'static str,
    pub style: &'static str,
}

impl Bundle {
    /// The page that asks the server.
    pub(crate) fn served(self) -> String {
        self.html(&self.policy("'self'"), "")
    }

    /// A page that needs no server, and a sentence for each kind of detail that it lacks.
    pub fn standalone(self, viewed: &Viewed) -> Result<(String, Vec<String>)> {
        let Snapshot { answers, calls, omissions } = viewed.snapshot(MAX_BYTES)?;
        let data = format!(
            r#"<script type="application/json" id="snapshot">{answers}</script><script type="application/json" id="calls">{calls}</script>"#
        );
        Ok((self.html(&self.policy("'none'"), &data), omissions))
    }

    pub(crate) fn policy(self, may_connect_to: &str) -> String {
        let [script, style] = [self.script, self.style].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
        format!(
            "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; connect-src {may_connect_to}; \
         img-src data:; base-uri 'none'; form-action 'none'"
        )
    }

    fn html(self, policy: &str, data: &str) -> String {
        let Self { script, style } = self;
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>clscope</title>
<style>{style}</style>
<body>
<noscript>The viewer needs JavaScript.</noscript>
<div id="app"></div>
{data}
<script>{script}</script>
"#
        )
    }
}
