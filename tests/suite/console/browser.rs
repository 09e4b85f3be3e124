//! Headless Chromium, through its WebDriver server.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::http::request;
use crate::process::harness::until;

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";

pub struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    pub fn start() -> Self {
        let mut driver = Command::new("chromedriver");
        let driver = driver.arg("--port=0").stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut driver = driver.expect("scripts/install-chromium installs chromedriver");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.to_owned()));
        let session = format!("http://127.0.0.1:{}/session", port.unwrap().trim_end_matches('.'));
        let mut browser = Self { driver, session };

        let mut flags = vec![
            "--headless",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            "--disable-quic",
            "--disable-sync",
            "--no-first-run",
            "--no-proxy-server",
            "--window-size=1280,900",
        ];
        // Chromium has no sandbox for root, and will not start until that is acknowledged.
        if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
            flags.push("--no-sandbox");
        }
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "WARNING" } });
        let started = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).unwrap()
    }

    fn try_call(&self, path: &str, body: Value) -> Result<Value, String> {
        let reply = request("POST", &format!("{}{path}", self.session), &[], &body.to_string());
        let value = serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(format!("{body}: {}", value["message"])) }
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until an expression is true. It may fail meanwhile, as one page gives way to the next.
    pub async fn reaches(&self, expression: &str) {
        let script = format!("return document.readyState == 'complete' && !!({expression})");
        let check = || self.try_call("/execute/sync", json!({ "script": script, "args": [] }));
        until(expression, async || check() == Ok(json!(true))).await;
    }

    pub async fn shows(&self, text: &str) {
        self.reaches(&format!("document.body.innerText.includes({})", json!(text))).await;
    }

    /// Clicks the link or button with this label, as a pointer does.
    pub async fn click(&self, label: &str) {
        let path = format!("(//main//a | //button)[normalize-space() = '{label}']");
        // A live page may replace the element in between.
        let click = || {
            let element = self.try_call("/element", json!({ "using": "xpath", "value": path }))?;
            let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
            self.try_call(&format!("/element/{id}/click"), json!({}))
        };
        until(&format!("{label} is clicked"), async || click().is_ok()).await;
    }

    /// Types to whatever has the focus.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| {
            ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key }))
        });
        let keyboard = json!({ "type": "key", "id": "keys", "actions": Vec::from_iter(strokes) });
        self.call("/actions", json!({ "actions": [keyboard] }));
    }

    /// Presses Tab until the focus is on something with this text or name.
    #[track_caller]
    pub fn tab_to(&self, label: &str) {
        let found = (0..60).any(|_| {
            self.press(TAB);
            self.evaluate("document.activeElement.name || document.activeElement.innerText")
                == label
        });
        assert!(found, "Tab never reaches {label}");
    }

    /// `light` or `dark`, as the system's setting.
    pub fn prefer(&self, scheme: &str) {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.call(
            "/goog/cdp/execute",
            json!({ "cmd": "Emulation.setEmulatedMedia", "params": features }),
        );
    }

    /// Script errors, failed requests and breaches of the content security policy, since last asked.
    pub fn complaints(&self) -> Value {
        self.call("/se/log", json!({ "type": "browser" }))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session is what ends Chromium.
        let _ = ureq::config::Config::builder()
            .proxy(None)
            .build()
            .new_agent()
            .delete(&self.session)
            .call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
