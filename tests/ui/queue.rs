//! Each struct, and each call, has one mistake about the queue, and gets one error.

use blackops::prelude::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Order {
    tenant: String,
}

macro_rules! operations {
    ($($(#[$($attribute:tt)*])+ struct $name:ident;)+) => {$(
        $(#[$($attribute)*])+
        struct $name;

        impl Handler for $name {
            type Value = Order;
            type Outcome = ();

            async fn handle(&self, _: Order, _: &ExecutionContext) -> blackops::Result<()> {
                Ok(())
            }
        }
    )+};
}

operations! {
    #[operation("queue_name")]
    #[deferred(queue = "Mail Room")]
    struct QueueName;

    #[operation("priority")]
    #[deferred(priority = 128)]
    struct Priority;

    #[operation("bare_duration")]
    #[deferred(backoff = 30)]
    struct BareDuration;

    #[operation("misspelt")]
    #[deferred(max_attemps = 3)]
    struct Misspelt;

    #[operation("inline_limit")]
    #[limit(concurrency = 1)]
    struct InlineLimit;

    #[operation("no_limit")]
    #[deferred]
    #[limit(key = tenant)]
    struct NoLimit;

    #[operation("zero")]
    #[deferred]
    #[limit(concurrency = 0)]
    struct Zero;

    #[operation("rate")]
    #[deferred]
    #[limit(rate = "10 per second")]
    struct Rate;

    #[operation("ordered_pair")]
    #[deferred]
    #[limit(ordered, concurrency = 2)]
    struct OrderedPair;

    #[operation("quoted_key")]
    #[deferred]
    #[limit(key = "tenant", ordered)]
    struct QuotedKey;

    #[operation("unknown_field")]
    #[deferred]
    #[limit(key = tenant_id, ordered)]
    struct UnknownField;

    #[operation("inline")]
    struct Inline;

    #[operation("deferred")]
    #[deferred]
    struct Deferred;
}

fn calls(runtime: &blackops::Runtime, order: fn() -> Order) {
    let _ = runtime.enqueue::<Inline>(order());
    let _ = runtime.run::<Deferred>(order());
}

fn main() {}
