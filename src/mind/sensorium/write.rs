use futures_util::future::BoxFuture;

use super::files::{FORCE, Target};
use super::{About, Arguments, Context, Output, Parameter, Tool};

pub struct Write;

impl Tool for Write {
    fn about(&self) -> &'static About {
        const ABOUT: About = About {
            name: "write",
            description: "I create or replace a file in my workspace.",
            detail: "Elsewhere, and for hidden files, the person is asked first. It is not for my memory.",
            parameters: &[
                Parameter::text("path", "").required(),
                Parameter::text("content", "").required(),
                FORCE,
            ],
            example: r#"{"path": "notes.txt", "content": "TEXT"}"#,
        };
        &ABOUT
    }

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let text = arguments.need("content")?;
            let deed = Target::of(&arguments, context).await.and_then(|target| {
                let terms = target.terms_to_change(&context.fence, &format!("make it hold only\n{text}"))?;
                Ok((terms, async move { target.replace_with(text, context).await }))
            });
            context.gated(&arguments, deed).await
        })
    }
}
