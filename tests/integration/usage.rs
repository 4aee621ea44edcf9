//! What models cost, the daily limit, and the last request.

use serde_json::{Value, json};

use crate::support::*;

const PRICES: &str = "[prices.\"Scripted\"]\ninput = 3\ncached_input = 0.3\noutput = 15.0";

fn reply_using(usage: &Value) -> Reply {
    Reply::stream().say("ok").event(&json!({"choices": [], "usage": usage})).finish("stop")
}

fn reply_costing(cost: f64) -> Reply {
    reply_using(&json!({"prompt_tokens": 100, "completion_tokens": 10, "cost": cost}))
}

#[track_caller]
fn assert_near(amount: &Value, expected: f64) {
    assert!(
        amount.as_f64().is_some_and(|amount| (amount - expected).abs() < 1e-9),
        "{amount} is not {expected}"
    );
}

#[tokio::test]
async fn a_cost_is_the_servers_own_figure_or_else_from_the_prices_or_else_unknown() {
    let rig = Rig::new().await;
    rig.configure(PRICES);
    assert_near(&rig.json(&["usage"]).await["cost"], 0.0);
    let usage = json!({"prompt_tokens": 3000, "prompt_tokens_details": {"cached_tokens": 2000}, "completion_tokens": 100});
    rig.model.script([reply_using(&usage), reply_costing(0.5), reply_using(&usage)]);
    rig.ok(&["ask", "One"]).await;
    assert_near(&rig.json(&["usage"]).await["cost"], 0.003 + 0.0006 + 0.0015);
    rig.ok(&["ask", "Two"]).await;
    assert_near(&rig.json(&["usage"]).await["cost"], 0.5051);

    rig.ok(&["ask", "--model", "unpriced", "Three"]).await;
    let report = rig.json(&["usage"]).await;
    assert_eq!((report.get("cost"), &report["input_tokens"]), (Some(&Value::Null), &json!(6100)));
    assert_near(&report["known_cost"], 0.5051);
    let table = rig.ok(&["usage"]).await;
    assert_has(&table, "scripted  conversation  2         3100   2000    110     0.51\n");
    assert_has(&table, "0.51 + unknown");
}

#[tokio::test]
async fn anthropics_cache_writes_cost_more_and_a_reply_that_broke_off_is_estimated() {
    let rig = Rig::new().await;
    rig.configure(&format!("dialect = \"messages\"\n{PRICES}"));
    rig.model.script_at(MESSAGES_ROUTE, [Reply::blocks(&[text_block("ok")])]);
    rig.ok(&["ask", "One"]).await;
    assert_near(
        &rig.json(&["usage"]).await["cost"],
        (10.0 * 3.0 + 900.0 * 0.3 + 90.0 * 3.75 + 50.0 * 15.0) / 1e6,
    );

    rig.configure(PRICES);
    rig.model.script([Reply::stream().say("Half")]);
    rig.fails(&["ask", "Two"]).await;
    let report = rig.json(&["usage"]).await;
    assert!(report["estimated_requests"] == 1 && report["input_tokens"].as_u64() > Some(2000), "{report}");
}

#[tokio::test]
async fn earlier_days_are_kept_and_the_first_releases_count_of_today_is_read() {
    let rig = Rig::new().await;
    rig.model.script([reply_costing(1.0), reply_costing(2.0), reply_costing(4.0)]);
    rig.ok(&["ask", "One"]).await;
    let file = ".souveraine/state/spending.json";
    let today = rig.json(&["usage"]).await["since"].as_str().unwrap().to_owned();
    let yesterday = today.parse::<jiff::civil::Date>().unwrap().yesterday().unwrap().to_string();
    rig.write(file, rig.read(file).replace(&today, &yesterday));
    rig.ok(&["ask", "Two"]).await;
    assert_near(&rig.json(&["usage"]).await["cost"], 2.0);
    let report = rig.json(&["usage", "--days", "2"]).await;
    assert_eq!([&report["rows"][0]["day"], &report["rows"][1]["day"]], [&yesterday, &today]);
    assert_near(&report["cost"], 3.0);

    rig.write(file, json!({"day": today, "tokens": {"conversation": 5, "reflection": 7}}).to_string());
    rig.ok(&["ask", "Three"]).await;
    assert_eq!(rig.json(&["status"]).await["tokens"], json!({"conversation": 115, "reflection": 7}));
}

#[tokio::test]
async fn the_daily_limit_stops_background_work_first_and_then_asks() {
    let rig = Rig::new().await;
    rig.configure("[consciousness]\n[spending]\ndaily_limit = 1");
    let _server = rig.start().await;
    let mut client = rig.client().await;
    rig.model.script([0.5, 0.1, 0.25, 0.25, 0.1, 0.1].map(reply_costing));
    rig.ok(&["ask", "The kiln is hot"]).await;
    client.pass_ends("subconscious").await;
    rig.ok(&["ask", "The kiln is cold"]).await;
    rig.ok(&["ask", "The kiln is warm"]).await;
    assert_eq!(rig.asked().await, [""; 0]);

    for (answer, code) in [("deny", 1), ("allow", 0)] {
        let owner = async {
            let request = rig.next_request(&mut client).await;
            assert_has(request["action"].as_str().unwrap(), "cost 1.10 today, and the daily limit is 1.00");
            rig.ok(&["consent", answer, request["id"].as_str().unwrap()]).await;
        };
        assert_eq!(tokio::join!(rig.run(&["ask", "Is it?"]), owner).0.code, code);
    }
    rig.ok(&["ask", "Really?"]).await;
    assert_eq!(rig.asked().await, ["spending"; 2]);
    let rows = rig.json(&["usage"]).await["rows"].clone();
    assert_eq!((&rows[1]["purpose"], &rows[1]["requests"]), (&json!("subconscious"), &json!(1)));
    assert_eq!(rows[0]["requests"], 5);
}

#[tokio::test]
async fn a_limit_that_cannot_count_a_model_says_so() {
    let rig = Rig::new().await;
    rig.configure("[spending]\ndaily_limit = 1");
    rig.ok(&["ask", "hello"]).await;
    assert_has(&rig.ok(&["status"]).await, "spending.daily_limit cannot count scripted");
    rig.configure("[spending]\ndaily_limit = 1\n[prices.scripted]\ninput = 1\noutput = 1");
    assert_eq!(rig.json(&["status"]).await["warnings"], json!([]));
    rig.configure("[prices.scripted]\ninput = -1\noutput = 1");
    assert_has(&rig.run(&["usage"]).await.err, "prices.scripted.input: expected an amount of 0 or more");
}

#[tokio::test]
async fn the_prices_of_a_model_do_not_count_for_another_whose_name_ends_in_its_name() {
    let rig = Rig::new().await;
    rig.configure("[spending]\ndaily_limit = 1\n[prices.latest]\ninput = 1\noutput = 1");
    rig.ok(&["ask", "--model", "qwen3:latest", "hello"]).await;
    assert_has(&rig.ok(&["status"]).await, "spending.daily_limit cannot count qwen3:latest");
}

#[tokio::test]
async fn the_last_request_is_shown_as_it_was_sent_without_its_key() {
    let rig = Rig::new().await;
    rig.configure("api_key = \"sk-0123456789\"");
    rig.ok(&["ask", "The kiln is hot"]).await;
    let talk = rig.model.last_request().body;
    rig.ok(&["doctor"]).await;

    let last = rig.json(&["usage", "--last"]).await;
    assert_eq!((&last["body"], &last["purpose"]), (&rig.model.last_request().body, &json!("trial")));
    assert_eq!(last["url"], format!("{}{CHAT_ROUTE}", rig.model.url));
    assert_eq!(last["headers"], json!({"authorization": "[key]"}));
    assert_eq!(rig.json(&["usage", "--last", "conversation"]).await["body"], talk);
}

#[tokio::test]
async fn ten_thanks_cost_ten_requests_and_the_next_pass_reads_them() {
    let rig = Rig::new().await;
    rig.configure("[consciousness]");
    for _ in 0..10 {
        rig.ok(&["ask", "Thanks!"]).await;
    }
    let _server = rig.start().await;
    let mut client = rig.client().await;
    let passes = rig.json(&["status"]).await["passes"].clone();
    assert!(
        passes.as_array().unwrap().iter().all(|it| it["running"] == false && it["waiting"].is_null()),
        "{passes}"
    );
    assert_eq!(rig.model.requests().len(), 10);

    rig.model.script([Reply::text("Any time. I'll call the plumber.")]);
    rig.ok(&["ask", "Thanks!"]).await;
    client.pass_ends("subconscious").await;
    assert_eq!(rig.model.request(11).await.last().matches("Thanks!").count(), 11);
}
