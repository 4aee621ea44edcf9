//! Support for the unit tests of every layer. It is not part of the program.

#[path = "../../tests/integration/support/dialect_rules.rs"]
pub mod dialect_rules;
pub mod fuzz;
#[expect(dead_code, reason = "the integration tests use the rest of it")]
#[path = "../../tests/integration/support/model.rs"]
pub mod model;
pub mod month;
#[expect(dead_code, reason = "the integration tests use the rest of it")]
#[path = "../../tests/integration/support/ntfy.rs"]
pub mod ntfy;
pub mod simulation;
pub mod timeouts;

/// Turns a hang into a failure.
pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    let limit = std::time::Duration::from_mins(1);
    tokio::time::timeout(limit, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
