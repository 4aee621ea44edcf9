//! Tracks D-Bus clients, so that whatever one registered or reported is dropped when it disconnects.

use std::sync::Arc;

use futures_util::StreamExt;
use zbus::Connection;
use zbus::fdo::DBusProxy;
use zbus::message::Header;

use crate::service::Service;

/// Returns the caller's unique bus name. A peer-to-peer connection has one caller, identified by the
/// connection's GUID.
pub fn name<'a>(header: &'a Header<'_>, connection: &'a Connection) -> &'a str {
    let on_bus = header.sender().filter(|_| connection.is_bus());
    on_bus.map_or_else(|| connection.server_guid().as_str(), zbus::names::UniqueName::as_str)
}

/// Drops the caller's state if it has disconnected. It may have left before its call was handled, in which
/// case no later signal would tell us.
pub async fn forget_if_gone(header: &Header<'_>, connection: &Connection, service: &Service) {
    if !connection.is_bus() {
        return;
    }
    let Some(caller) = header.sender() else { return };
    let Ok(bus) = DBusProxy::new(connection).await else { return };
    if bus.name_has_owner(caller.clone().into()).await == Ok(false) {
        service.forget_clients(|client| client == caller.as_str());
    }
}

/// Subscribes to disconnections now, and returns a task that drops each client's state when it leaves.
pub async fn forget_on_disconnect(
    connection: &Connection,
    service: Arc<Service>,
) -> zbus::Result<impl Future<Output = ()> + use<>> {
    // Clients of an earlier bus connection cannot be reached through this one.
    service.forget_clients(|client| client.starts_with(':'));
    let mut disconnections =
        DBusProxy::new(connection).await?.receive_name_owner_changed_with_args(&[(2, "")]).await?;
    Ok(async move {
        while let Some(signal) = disconnections.next().await {
            if let Ok(args) = signal.args() {
                service.forget_clients(|client| client == args.name().as_str());
            }
        }
    })
}
