//! Letta's cursor paging. Its client stops only at an empty page, so every list must honour the cursor.

use axum::Json;
use serde_json::Value;

use crate::api::http::error::{ApiError, ApiResult};
use crate::api::http::input::Params;
use crate::base::protocol::Error;

const MAX_PAGE_SIZE: usize = 1000;

pub struct Page<'a> {
    params: &'a Params,
    limit: usize,
    pub is_ascending: bool,
}

impl<'a> Page<'a> {
    pub fn new(params: &'a Params, default_limit: usize, default_order: &str) -> ApiResult<Self> {
        let order = params.get("order").unwrap_or(default_order);
        if !["asc", "desc"].contains(&order) {
            return Err(ApiError::invalid("order must be asc or desc"));
        }
        if params.get("order_by").is_some_and(|key| key != "created_at") {
            return Err(ApiError::unsupported("an order_by other than created_at"));
        }
        Ok(Self {
            params,
            limit: params.parse("limit")?.unwrap_or(default_limit).min(MAX_PAGE_SIZE),
            is_ascending: order == "asc",
        })
    }

    /// Returns the requested page of `items`, which must be oldest first. `after` means later in the
    /// requested order.
    pub fn select<T>(&self, mut items: Vec<T>, id: impl Fn(&T) -> &str) -> ApiResult<Vec<T>> {
        if !self.is_ascending {
            items.reverse();
        }
        let takes_last = self.params.get("before").is_some() && self.params.get("after").is_none();
        self.between_cursors(items, id, takes_last)
    }

    pub fn select_json(&self, items: Vec<Value>) -> ApiResult {
        self.select(items, json_id).map(|page| Json(page.into()))
    }

    /// Whether the page lies within `newest`, which is the end of the list, oldest first. `older` and `newer`
    /// name the cursors on either side of the page.
    pub fn is_within(&self, newest: &[Value], [older, newer]: [&str; 2]) -> bool {
        let find = |key| self.params.get(key).map(|id| newest.iter().position(|item| json_id(item) == id));
        match (find(older), find(newer)) {
            (Some(found), _) => found.is_some(),
            (None, Some(found)) => found.is_some_and(|end| end >= self.limit),
            (None, None) => newest.len() >= self.limit,
        }
    }

    /// Returns up to `limit` of the items between the cursors: the first ones, or the last if `takes_last`.
    pub fn between_cursors<T>(
        &self,
        mut items: Vec<T>,
        id: impl Fn(&T) -> &str,
        takes_last: bool,
    ) -> ApiResult<Vec<T>> {
        let find = |key| {
            let position = |wanted| {
                items
                    .iter()
                    .position(|item| id(item) == wanted)
                    .ok_or_else(|| Error::NotFound(format!("the {key} cursor is not an id in this list")))
            };
            self.params.get(key).map(position).transpose()
        };
        let start = find("after")?.map_or(0, |last| last + 1);
        let end = find("before")?.unwrap_or(items.len());
        let count = end.saturating_sub(start).min(self.limit);
        let start = if takes_last { end - count } else { start };
        Ok(items.drain(start..start + count).collect())
    }
}

pub fn json_id(item: &Value) -> &str {
    item["id"].as_str().unwrap_or_default()
}
