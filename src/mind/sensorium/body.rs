//! The `body` tool: reports the beliefs about the device and the user's presence.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Output, Parameter, Shortcut, Tool, ToolInfo};
use crate::base::protocol::{Access, Baseline, Belief, Effect, Trend, wire_name};
use crate::base::text;
use crate::device::plexus::key::{self, Key};

pub struct Body;

/// The beliefs with untrusted text: other programs choose it, and a web page chooses a window's title.
const OUTSIDE: [Key; 3] = [key::FOCUS_TITLE, key::INHIBITORS, key::PERIPHERALS];
const OUTSIDE_SOURCE: &str = "the names of windows, programs and devices";
/// The key that asks for the baselines.
const USUAL: &str = "usual";
/// The key that asks for the devices of an encrypted sync.
const DEVICES: &str = "devices";

impl Tool for Body {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "body",
            description: "My senses of this device: its battery, network, position and user.",
            detail: "A whole key, such as battery.time_left, also gives the grounds. Unknown is not zero.",
            parameters: vec![Parameter::text("key", "One belief; leave it out for all").advanced()],
            example: "{}",
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[Shortcut {
                name: "check_device",
                summary: "sense this device: its battery, its network, and where it lies",
                command: "",
                parameters: &[],
            }]
        }
    }

    fn needs(&self, _: Effect) -> Access {
        Access::Body
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(context.perform(Effect::Read, arguments, report_beliefs(arguments, context)))
    }
}

async fn report_beliefs(arguments: &Arguments, context: &Context) -> Output {
    let body = &context.services.body;
    let wanted = arguments.text("key").unwrap_or_default().trim().to_lowercase();
    if wanted == USUAL {
        body.refresh().await;
        let lines = baseline_lines(&body.baselines(), context);
        return Ok(text::fit_lines(lines.into_iter(), context.room, "The user has turned learning off.", ""));
    }
    let devices =
        if ["", DEVICES].contains(&&*wanted) { describe_devices(context).await } else { Vec::new() };
    if wanted == DEVICES {
        return Ok(text::fit_lines(devices.into_iter(), context.room, "I know of no other device.", ""));
    }
    let keys = match Key::named(&wanted) {
        Ok(key) => vec![key],
        Err(fault) => {
            let matching: Vec<_> =
                key::ALL.iter().filter(|key| key.name.contains(&wanted)).copied().collect();
            if matching.is_empty() {
                return Err(format!("{fault}. Leave key out for all of them."));
            }
            matching
        }
    };
    body.refresh().await;
    let beliefs: Vec<_> = keys.into_iter().map(|key| (key, body.belief(key))).collect();
    let has_value = |belief: &Belief| belief.value.as_ref().is_some_and(|it| *it != serde_json::json!([]));
    if beliefs.iter().any(|(key, belief)| OUTSIDE.contains(key) && has_value(belief)) {
        context.mark_outside(OUTSIDE_SOURCE);
    }
    if let [(key, _)] = beliefs[..] {
        return Ok(body.explain(key));
    }
    let unknown = text::list(beliefs.iter().filter(|(_, it)| it.value.is_none()).map(|(key, _)| key.name));
    let known = beliefs.iter().filter_map(|(key, belief)| line(*key, belief));
    let lines = known.chain((!unknown.is_empty()).then(|| format!("Unknown: {unknown}")));
    let lines = lines.chain(devices.into_iter().map(|device| format!("device {device}")));
    let hint = format!("The key \"{USUAL}\" tells what is usual here, and what departs from it.");
    let lines = lines.chain((wanted.is_empty() && body.is_learning()).then_some(hint));
    Ok(text::fit_lines(lines, context.room, "", "name a key for one of them"))
}

/// An app may read this device's beliefs, but not where else the user is.
async fn describe_devices(context: &Context) -> Vec<String> {
    let is_own = context.delegate.role.is_own();
    if is_own { context.turn.devices().await } else { Vec::new() }
}

fn baseline_lines(baselines: &[Baseline], context: &Context) -> Vec<String> {
    if baselines.iter().any(|it| it.process.is_some()) {
        context.mark_outside(OUTSIDE_SOURCE);
    }
    let line = |it: &Baseline| {
        let departure = it.departure_with_name().map(|words| format!("; now {words}")).unwrap_or_default();
        format!("usual {}: {}{departure}", it.name, it.usual_or_why_not())
    };
    baselines.iter().map(line).collect()
}

fn line(key: Key, belief: &Belief) -> Option<String> {
    let confidence = format!("confidence {:.2}", belief.confidence);
    let trend = [Trend::Rising, Trend::Falling].contains(&belief.trend).then(|| wire_name(belief.trend));
    let notes = text::list([confidence].into_iter().chain(trend).chain(belief.conflicts.clone()));
    Some(format!("{}: {} ({notes})", key.name, key.describe(belief.value.as_ref()?)))
}
