//! Converts JSON to D-Bus method calls, and replies back to JSON. Argument types come from `dbus/*.xml`, so a
//! new API member reaches QML with no change here.

use std::collections::HashMap;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::Value;
use zbus::fdo::{DBusProxy, ObjectManagerProxy, PropertiesProxy};
use zbus::{Connection, Message, ObjectPath, OwnedVariant, Structure, Variant};
use zbus_xml::{ArgDirection, Node};

use crate::api::bus::{self, Error, Surface1, Surfaces1Proxy, from_json, to_json};

static INTERFACES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/dbus");

#[derive(Deserialize)]
pub struct Call {
    path: String,
    interface: String,
    method: String,
    #[serde(default)]
    args: Vec<Value>,
}

impl Call {
    pub async fn execute(self, connection: &Connection) -> Result<Vec<Value>, Error> {
        let invalid =
            |problem: &str| Error::InvalidArgument(format!("{}.{} {problem}", self.interface, self.method));
        let signatures = self.signatures().ok_or_else(|| invalid("does not exist"))?;
        let mismatch = || invalid(&format!("takes ({})", signatures.join(", ")));
        if signatures.len() != self.args.len() {
            return Err(mismatch());
        }
        let variants =
            signatures.iter().zip(&self.args).map(|(signature, value)| to_variant(signature, value));
        let args = variants.collect::<Option<Vec<_>>>().ok_or_else(mismatch)?;

        let path = self.path.as_str();
        let interface = Some(self.interface.as_str());
        let method = self.method.as_str();
        let reply = match args
            .into_iter()
            .fold(Structure::builder(), zbus::wire::StructureBuilder::append_field)
            .build()
        {
            Ok(args) => connection.call_method(Some(bus::NAME), path, interface, method, &args).await,
            Err(_no_arguments) => connection.call_method(Some(bus::NAME), path, interface, method, &()).await,
        };
        Ok(body(&reply?))
    }

    fn signatures(&self) -> Option<Vec<String>> {
        let node =
            Node::from_reader(INTERFACES.get_file(format!("{}.xml", self.interface))?.contents()).ok()?;
        let method =
            node.interfaces().first()?.methods().find(|method| method.name() == self.method.as_str())?;
        let inputs = method.args().iter().filter(|arg| arg.direction() != Some(ArgDirection::Out));
        Some(inputs.map(|arg| arg.ty().to_string()).collect())
    }
}

fn to_variant(signature: &str, value: &Value) -> Option<Variant<'static>> {
    match signature {
        "u" => Some(u32::try_from(value.as_u64()?).ok()?.into()),
        "t" => Some(value.as_u64()?.into()),
        "o" => Some(ObjectPath::try_from(value.as_str()?.to_owned()).ok()?.into()),
        _ => from_json(value).filter(|variant| variant.value_signature().to_string() == signature),
    }
}

/// Returns a message's arguments as JSON.
pub fn body(message: &Message) -> Vec<Value> {
    message
        .body()
        .deserialize::<Structure<'_>>()
        .map(|args| args.fields().iter().map(to_json).collect())
        .unwrap_or_default()
}

/// Returns every property, keyed by object and interface. It does not start the service.
pub async fn snapshot(connection: &Connection) -> zbus::Result<Value> {
    let owner = if connection.is_bus() {
        DBusProxy::new(connection).await?.get_name_owner(bus::NAME.try_into()?).await?.to_string()
    } else {
        bus::NAME.to_owned()
    };
    let json = |properties: HashMap<String, OwnedVariant>| -> Value {
        properties.into_iter().map(|(name, value)| (name, to_json(&value))).collect()
    };
    let mut objects = serde_json::json!({});
    let manager =
        ObjectManagerProxy::builder(connection).destination(owner.as_str()).path(bus::ROOT).build().await?;
    for (path, interfaces) in manager.get_managed_objects().await? {
        objects[path.as_str()] =
            interfaces.into_iter().map(|(name, properties)| (name.to_string(), json(properties))).collect();
    }
    // An object manager does not list its own object.
    let root =
        PropertiesProxy::builder(connection).destination(owner.as_str()).path(bus::ROOT).build().await?;
    for name in INTERFACES.files().filter_map(|file| file.path().to_str()?.strip_suffix(".xml")) {
        if let Ok(properties) = root.get_all(name.try_into()?).await {
            objects[bus::ROOT][name] = json(properties);
        }
    }
    Ok(objects)
}

pub async fn provide(connection: &Connection, surface: Surface1, manifest: &Value) -> Result<(), Error> {
    let name = crate::base::text::hex(surface.surface.as_bytes());
    let path = ObjectPath::try_from(format!("{}/bridge/s{name}", bus::ROOT))?;
    connection.object_server().at(&path, surface).await?;
    Surfaces1Proxy::new(connection).await?.register(path.into(), &manifest.to_string()).await
}
