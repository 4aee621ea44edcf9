//! The `usb` surface: sets a SouveraineOS phone's USB mode through sessiond.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{BuiltIn, Device, text};
use crate::action::surfaces::provider::{Provider, ProviderError, Reply};
use crate::device::body::wire::sessiond::Op;

pub const SURFACE: BuiltIn = BuiltIn { manifest: MANIFEST, provider: |device| Box::new(Usb(device)) };

const MANIFEST: &str = r#"
surface = "usb"
summary = "What a SouveraineOS phone is to the computer that it is plugged into"

[methods.mode]
summary = "Choose the USB mode; all but charging_only open the phone to that computer"
parameters = [{ name = "mode", type = "choice", options = ["developer", "hid", "kvm", "charging_only"] }]
effect = "disruptive"
timeout = 20
expect = { at = "/mode", equals = "$mode", within = 3 }
undo = { method = "mode", arguments = { mode = "$before/mode" } }
"#;

struct Usb(Device);

impl Provider for Usb {
    fn invoke<'a>(&'a self, _: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async {
            self.0.ask_sessiond(Op::SetUsbMode { mode: text(arguments, "mode") }).await.map(|_| None)
        })
    }

    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(self.0.ask_sessiond(Op::Usb))
    }
}
