//! Carries a connection's needs to the task that runs the command, which asks the gate about one at a time.

use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot};

use crate::base::sync::Locked;

const MAX_REMARKS: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Need {
    /// To connect to a host, or to fetch from a git repository with the user's login.
    Reach(String),
    Push(String),
    Sign,
}

/// A need, and where to send the decision on it. A refusal gives its reason.
pub type Question = (Need, oneshot::Sender<Result<(), String>>);

#[derive(Clone)]
pub struct Permits {
    questions: mpsc::Sender<Question>,
    remarks: Arc<Mutex<Vec<String>>>,
}

impl Permits {
    pub fn new() -> (Self, mpsc::Receiver<Question>) {
        let (questions, receiver) = mpsc::channel(1);
        (Self { questions, remarks: Arc::default() }, receiver)
    }

    pub(super) async fn ask(&self, need: Need) -> Result<(), String> {
        let (reply, decision) = oneshot::channel();
        let _ = self.questions.send((need, reply)).await;
        decision.await.unwrap_or_else(|_| Err("the command has ended".into()))
    }

    /// Notes something for the model that the command's own output may not show.
    pub fn remark(&self, text: String) {
        let mut remarks = self.remarks.locked();
        if remarks.len() < MAX_REMARKS && !remarks.contains(&text) {
            remarks.push(text);
        }
    }

    pub fn take_remarks(&self) -> Vec<String> {
        std::mem::take(&mut self.remarks.locked())
    }
}
