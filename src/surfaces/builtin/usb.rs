use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Device, text};
use crate::body::wire::sessiond::Op;
use crate::surfaces::provider::{Fault, Provider, Reply};

pub struct Usb(pub Device);

impl Provider for Usb {
    fn invoke<'a>(&'a self, _: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async {
            self.0.ask_sessiond(Op::SetUsbMode { mode: text(arguments, "mode") }).await.map(|_| None)
        })
    }

    fn state(&self) -> BoxFuture<'_, Result<Value, Fault>> {
        Box::pin(self.0.ask_sessiond(Op::Usb))
    }
}
