//! Reads a WebDAV `multistatus` answer. The names that CalDAV uses are unique, so namespaces are ignored.

use std::collections::HashMap;
use std::error::Error;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

const MAX_DEPTH: usize = 32;
const MAX_ELEMENTS_PER_RESPONSE: usize = 1000;
const MAX_RESPONSES: usize = 200_000;

/// The text of each element of one `response`, by its parent's name and its own. A `name` attribute counts as text.
#[derive(Default)]
pub struct Response(HashMap<[String; 2], String>);

impl Response {
    pub fn has(&self, parent: &str, name: &str) -> bool {
        self.0.contains_key(&[parent.into(), name.into()])
    }

    pub fn text(&self, parent: &str, name: &str) -> Option<&str> {
        Some(self.0.get(&[parent.into(), name.into()])?.trim()).filter(|text| !text.is_empty())
    }
}

pub fn parse(xml: &[u8]) -> Result<Vec<Response>, Box<dyn Error>> {
    let mut reader = Reader::from_reader(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut path = Vec::new();
    let mut responses = Vec::<Response>::new();
    loop {
        let text = match reader.read_event()? {
            Event::Start(element) => {
                path.push(String::from_utf8_lossy(element.local_name().as_ref()).into_owned());
                if path == ["multistatus", "response"] {
                    responses.push(Response::default());
                }
                let name = element.try_get_attribute("name")?;
                name.map(|name| String::from_utf8_lossy(&name.value).into_owned()).unwrap_or_default()
            }
            Event::End(_) if path == ["multistatus"] => return Ok(responses),
            Event::End(_) => {
                path.pop();
                continue;
            }
            Event::Text(text) => text.xml10_content()?.into_owned(),
            Event::CData(text) => text.xml10_content()?.into_owned(),
            Event::GeneralRef(name) => unescape(&format!("&{};", name.decode()?))?.into_owned(),
            Event::Eof => return Err("it has no complete multistatus".into()),
            _ => continue,
        };
        if let (Some(Response(texts)), [_, .., parent, name]) = (responses.last_mut(), &path[..]) {
            texts.entry([parent.clone(), name.clone()]).or_default().push_str(&text);
        }
        let elements = responses.last().map_or(0, |response| response.0.len());
        if path.len() > MAX_DEPTH || elements > MAX_ELEMENTS_PER_RESPONSE || responses.len() > MAX_RESPONSES {
            return Err("it has too many parts".into());
        }
    }
}
