//! Headless Chromium, driven as a person would.

use std::{path::Path, process::Command};

use crate::support::*;

pub struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    pub fn start(scratch: &Scratch) -> Result<Self> {
        let port = reseat_rig::free_port();
        // chromedriver listens on loopback unless it is given --allowed-ips.
        let driver = Process::start(
            Command::new("chromedriver").arg(format!("--port={port}")),
            &scratch.path("driver.log"),
        )?;
        let mut browser = Self {
            session: format!("http://127.0.0.1:{port}/session"),
            _driver: driver,
        };
        wait("chromedriver", || {
            fetch(&format!("http://127.0.0.1:{port}/status")).is_ok()
        })?;
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let flags = Vec::from_iter(
            flags
                .split(' ')
                .chain(nix::unistd::geteuid().is_root().then_some("--no-sandbox")),
        );
        let capabilities = json!({"timeouts": {"script": 120_000}, "goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": capabilities}}))?;
        browser.session = format!("{}/{}", browser.session, text(&session["sessionId"]));
        Ok(browser)
    }

    fn post(&self, path: &str, body: Value) -> Result<Value> {
        let mut reply: Value = reseat_rig::client()?
            .post(format!("{}{path}", self.session))
            .json(&body)
            .send()?
            .json()?;
        anyhow::ensure!(reply["value"]["error"].is_null(), "{reply}");
        Ok(reply["value"].take())
    }

    pub fn evaluate(&self, expression: &str) -> Result<Value> {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// In a window of this width. The path may end in a fragment. Fails if the page asks for anything else, or logs an error.
    pub fn open(&self, page: &Path, width: u32) -> Result<()> {
        let metrics =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics}),
        )?;
        // A new fragment alone would load nothing.
        self.post("/url", json!({"url": "about:blank"}))?;
        self.post("/se/log", json!({"type": "performance"}))?;
        let url = format!("file://{}", page.display());
        self.post("/url", json!({"url": url}))?;
        let url = url.split('#').next().unwrap_or_default();
        let events = self.post("/se/log", json!({"type": "performance"}))?;
        let events = items(&events)
            .iter()
            .filter_map(|entry| serde_json::from_str::<Value>(text(&entry["message"])).ok());
        let requests = events
            .map(|event| event["message"]["params"].clone())
            .filter(|request| request["documentURL"] == *url);
        assert_eq!(
            Vec::from_iter(requests.map(|request| request["request"]["url"].clone())),
            [json!(url)]
        );
        self.check_log()
    }

    pub fn check_log(&self) -> Result<()> {
        assert_eq!(self.post("/se/log", json!({"type": "browser"}))?, json!([]));
        Ok(())
    }

    /// The text that can be seen of each element at an XPath.
    pub fn texts(&self, path: &str) -> Result<Vec<String>> {
        let found = self.post("/elements", json!({"using": "xpath", "value": path}))?;
        let script = "return arguments[0].filter(found => found.checkVisibility()).map(found => found.innerText)";
        Ok(serde_json::from_value(self.post(
            "/execute/sync",
            json!({"script": script, "args": [found]}),
        )?)?)
    }

    /// On the first element at an XPath. It fails if that is covered or hidden.
    pub fn click(&self, path: &str) -> Result<()> {
        let found = self.post("/element", json!({"using": "xpath", "value": path}))?;
        self.post(
            "/execute/sync",
            json!({"script": "arguments[0].scrollIntoView({block: 'center'})", "args": [found]}),
        )?;
        let id = text(&found["element-6066-11e4-a52e-4f735466cecf"]);
        self.post(&format!("/element/{id}/click"), json!({}))
            .map(drop)
    }

    /// Fails if axe-core finds a fault in either colour scheme, or if the page scrolls sideways.
    pub fn check_access(&self) -> Result<()> {
        let axe = std::fs::read_to_string(repo(".tools/axe/package/axe.min.js"))?;
        let faults = "found.violations.map(rule => [rule.id, rule.nodes[0].html, rule.nodes[0].failureSummary])";
        let script = format!(
            "{axe}; axe.run({{resultTypes: ['violations']}}).then(found => arguments[0]({faults}))"
        );
        for scheme in ["dark", "light"] {
            let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            self.post(
                "/goog/cdp/execute",
                json!({"cmd": "Emulation.setEmulatedMedia", "params": media}),
            )?;
            assert_eq!(
                self.post("/execute/async", json!({"script": script, "args": []}))?,
                json!([]),
                "{scheme}"
            );
        }
        assert_eq!(
            self.evaluate("document.documentElement.scrollWidth > innerWidth")?,
            false
        );
        Ok(())
    }

    /// Prints the page, and gives the value that an expression had meanwhile.
    pub fn while_printing(&self, expression: &str) -> Result<Value> {
        self.evaluate(&format!(
            "addEventListener('beforeprint', () => window.printed = {expression})"
        ))?;
        self.post("/print", json!({}))?;
        self.evaluate("window.printed")
    }

    pub fn press(&self, keys: &str) -> Result<Value> {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)}]}),
        )
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ends Chromium. If the driver has gone, so has it.
        let _ = reseat_rig::client().map(|client| client.delete(&self.session).send());
    }
}
