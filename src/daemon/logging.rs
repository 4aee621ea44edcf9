//! Sets up logging to the journal (or the terminal) and to rotated files. Logs never hold conversation text.

use std::fmt::Debug;
use std::io::Write;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, fmt, reload};

use super::rotating::RotatingFile;
use crate::base::config::Settings;
use crate::base::mask::Mask;
use crate::base::sync::Locked;

pub struct Logs {
    filter: reload::Handle<Targets, Registry>,
    file: SharedFile,
}

#[derive(Clone)]
struct SharedFile(Arc<Mutex<RotatingFile>>);

/// Drops any log event that contains a secret key, as another program's error message may.
struct SecretFilter(Mask);

impl<S: Subscriber> Layer<S> for SecretFilter {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let mut has_secret = false;
        event.record(&mut |_: &Field, value: &dyn Debug| {
            has_secret |= self.0.finds(format!("{value:?}").as_bytes());
        });
        !has_secret
    }
}

pub fn start(settings: &Settings) -> Logs {
    let (filter, handle) = reload::Layer::new(targets(settings));
    let file = SharedFile(Arc::new(Mutex::new(log_file(settings))));
    let writer = file.clone();
    let journal = is_stderr_the_journal(settings).then(tracing_journald::layer).and_then(Result::ok);
    let terminal = journal.is_none().then(|| fmt::layer().with_target(false).with_writer(std::io::stderr));
    let files =
        fmt::layer().with_target(false).log_internal_errors(false).with_writer(move || writer.clone());
    let _ = tracing_subscriber::registry()
        .with(filter)
        .with(SecretFilter(settings.environment.mask().clone()))
        .with(journal)
        .with(terminal)
        .with(files)
        .try_init();
    let logs = Logs { filter: handle, file };
    logs.apply(settings);
    logs
}

impl Logs {
    /// Applies each reloaded config.
    pub async fn follow(self, mut settings: watch::Receiver<Arc<Settings>>) {
        while settings.changed().await.is_ok() {
            self.apply(&settings.borrow_and_update());
        }
    }

    fn apply(&self, settings: &Settings) {
        let _ = self.filter.reload(targets(settings));
        let mut file = log_file(settings);
        let opened = file.open().map(drop);
        *self.file.0.locked() = file;
        if let Err(error) = opened {
            tracing::warn!("cannot write log files: {error}");
        }
        for warning in &settings.warnings {
            tracing::warn!("{warning}");
        }
    }
}

/// Builds the log filter. Libraries log at most warnings, since their debug output can quote a request.
fn targets(settings: &Settings) -> Targets {
    let level = settings.config.logging.level.0;
    Targets::new().with_target("souveraine", level).with_default(level.min(LevelFilter::WARN))
}

fn log_file(settings: &Settings) -> RotatingFile {
    let logging = &settings.config.logging;
    RotatingFile::new(settings.log_dir().join("souveraine.log"), logging.max_size.0, logging.max_files)
}

/// Whether standard error is the journal. A terminal started by systemd also inherits `JOURNAL_STREAM`, so
/// the variable must match our own stream.
fn is_stderr_the_journal(settings: &Settings) -> bool {
    let ours =
        rustix::fs::fstat(std::io::stderr()).map(|stream| format!("{}:{}", stream.st_dev, stream.st_ino));
    ours.is_ok_and(|ours| settings.environment.get("JOURNAL_STREAM") == Some(&ours))
}

impl Write for SharedFile {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0.locked().append(line).map(|()| line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
