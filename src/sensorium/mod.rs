//! The sensorium: the agent's tools. Each is one file and one line of `TOOLS`.

mod arguments;
mod atmosphere;
mod body;
mod memory;
mod surface;

use std::sync::Arc;

use arguments::{Arguments, Parameter};
use futures_util::future::BoxFuture;

use crate::atmosphere::Atmosphere;
use crate::bifrost::ToolSpec;
use crate::body::Body;
use crate::memfs::{Author, MemFs};
use crate::protocol::{ActionOutcome, Call, Caller};
use crate::surfaces::Surfaces;
use crate::text;

const TOOLS: [&dyn Tool; 4] = [&memory::Memory, &surface::Surface, &atmosphere::Atmosphere, &body::Body];

const MAX_OUTPUT_BYTES: usize = 32 * 1024;

/// What a tool gives the model. An error is something for the model to read and act on.
pub type Output = Result<String, String>;

/// What all agents' tools can reach.
#[derive(Clone)]
pub struct Reach {
    pub body: Arc<Body>,
    pub surfaces: Arc<Surfaces>,
    pub atmosphere: Arc<Atmosphere>,
}

/// One agent in one turn.
pub struct Context {
    pub reach: Reach,
    pub memory: MemFs,
    pub caller: Caller,
    pub author: Author,
}

trait Tool: Sync {
    fn about(&self) -> &'static About;

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output>;
}

struct About {
    name: &'static str,
    /// The agent's own knowledge of this sense, in the first person.
    description: &'static str,
    parameters: &'static [Parameter],
    /// A right call, shown after a wrong one.
    example: &'static str,
}

pub fn specs() -> Vec<ToolSpec> {
    let spec = |about: &About| ToolSpec {
        name: about.name.into(),
        description: about.description.into(),
        parameters: arguments::schema(about.parameters),
    };
    TOOLS.iter().map(|tool| spec(tool.about())).collect()
}

pub async fn run(call: &Call, context: &Context) -> Output {
    let found = TOOLS.iter().find(|tool| tool.about().name.eq_ignore_ascii_case(call.name.trim()));
    let tool = found.ok_or_else(|| no_such_tool(&call.name))?;
    let output = tool.run(Arguments::parse(tool.about(), &call.arguments)?, context).await;
    let bound = |text: String| text::clip(&text, MAX_OUTPUT_BYTES).into_owned();
    output.map(bound).map_err(bound)
}

fn no_such_tool(name: &str) -> String {
    let names = TOOLS.map(|tool| tool.about().name);
    let meant = names.into_iter().find(|known| name.contains(known)).or_else(|| text::nearest(name, names));
    let meant = meant.or(name.contains('.').then_some("surface"));
    let hint = TOOLS.iter().map(|tool| tool.about()).find(|about| Some(about.name) == meant);
    let hint = hint.map(|about| format!(" Call {} like this: {}", about.name, about.example));
    format!("There is no tool {name:?}. The tools are {}.{}", text::list(names), hint.unwrap_or_default())
}

/// An action's outcome, as plain evidence.
fn report(outcome: &ActionOutcome) -> Output {
    let json = serde_json::to_string(outcome).map_err(|error| error.to_string())?;
    if outcome.went_ahead() { Ok(json) } else { Err(json) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_a_right_call() {
        for about in TOOLS.map(Tool::about) {
            assert_eq!(Arguments::parse(about, about.example).err(), None);
        }
    }
}
