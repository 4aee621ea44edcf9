//! What a client has registered or reported lasts as long as the client is on the bus.

use std::sync::Arc;

use futures_util::StreamExt;
use zbus::Connection;
use zbus::fdo::DBusProxy;
use zbus::message::Header;

use crate::service::Service;

/// The caller's unique name. Without a bus there is one caller, who goes by the connection's id.
pub fn name<'a>(header: &'a Header<'_>, connection: &'a Connection) -> &'a str {
    let on_bus = header.sender().filter(|_| connection.is_bus());
    on_bus.map_or_else(|| connection.server_guid().as_str(), zbus::names::UniqueName::as_str)
}

/// A caller may have left before its call was dealt with, and then no signal would tell us.
pub async fn forget_if_gone(header: &Header<'_>, connection: &Connection, service: &Service) {
    let (Some(caller), Ok(bus)) =
        (header.sender().filter(|_| connection.is_bus()), DBusProxy::new(connection).await)
    else {
        return;
    };
    if !bus.name_has_owner(caller.clone().into()).await.unwrap_or(false) {
        service.forget_clients(|client| client == caller.as_str());
    }
}

/// Subscribes now, and gives the task that forgets each client as it leaves.
pub async fn forget_leavers(
    connection: &Connection,
    service: Arc<Service>,
) -> zbus::Result<impl Future<Output = ()> + use<>> {
    // Those of an earlier connection cannot be reached through this one.
    service.forget_clients(|client| client.starts_with(':'));
    let mut leavers =
        DBusProxy::new(connection).await?.receive_name_owner_changed_with_args(&[(2, "")]).await?;
    Ok(async move {
        while let Some(signal) = leavers.next().await {
            if let Ok(left) = signal.args() {
                service.forget_clients(|client| client == left.name().as_str());
            }
        }
    })
}
