//! The HTML reports, in headless Chromium.

use std::process::Command;

use crate::support::*;

struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    fn start(scratch: &Scratch) -> Result<Self> {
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
        let capabilities = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}});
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

    fn evaluate(&self, expression: &str) -> Result<Value> {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    fn press(&self, keys: &str) -> Result<Value> {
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

#[test]
fn both_pages_search_by_keyboard_load_nothing_and_show_markup_as_text() -> Result<()> {
    let entry =
        json!({"name": "Misbehaving", "source": component("misbehaving")?, "maxEvictions": 3});
    let written = policy(
        &[
            profile(
                "<b>bold</b>",
                "deschedule",
                "Misbehaving",
                json!({}),
                json!({}),
            ),
            relieve(),
        ],
        json!({"reseat": {"plugins": [entry]}}),
    );
    let scratch = Scratch::with(&written, &shop(3))?;
    let browser = Browser::start(&scratch)?;
    for command in ["plan", "simulate --cycles 1"] {
        scratch.write(
            "page.html",
            scratch
                .run(&format!(
                    "{command} --policy policy --snapshot cluster -o html"
                ))?
                .ends(0, &[])
                .out,
        )?;
        browser.post("/se/log", json!({"type": "performance"}))?;
        let url = format!("file://{}", scratch.path("page.html").display());
        browser.post("/url", json!({"url": url}))?;
        let shown = || browser.evaluate("document.body.innerText");
        assert!(
            text(&shown()?).contains("<img src=x onerror=alert(1)>")
                && text(&shown()?).contains("shop/web-02")
        );
        assert_eq!(
            browser.evaluate("document.querySelectorAll('img, b').length")?,
            0
        );
        assert_eq!(
            browser.evaluate("document.querySelectorAll('line.mark').length")?,
            2
        );
        browser.press("/WEB-01 shop")?;
        assert!(
            text(&shown()?).contains("shop/web-01") && !text(&shown()?).contains("shop/web-02")
        );
        assert_eq!(
            browser.evaluate("document.getElementById('found').value")?,
            "1 found"
        );
        assert_eq!(
            browser.post("/se/log", json!({"type": "browser"}))?,
            json!([])
        );
        let events = browser.post("/se/log", json!({"type": "performance"}))?;
        let events = items(&events)
            .iter()
            .filter_map(|entry| serde_json::from_str::<Value>(text(&entry["message"])).ok());
        let requests = events
            .map(|event| event["message"]["params"].clone())
            .filter(|request| request["documentURL"] == *url)
            .map(|request| request["request"]["url"].clone());
        assert_eq!(Vec::from_iter(requests), [json!(url)]);
    }
    Ok(())
}
