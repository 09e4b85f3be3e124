//! An application with a little of everything, whose texts are full of markup.

use blackops::console::Console;
use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::{Filter, OperationId};
use serde::{Deserialize, Serialize};

use super::http::Mounted;
use crate::support::{Store, minutes};

/// Private, and would run if it were not escaped.
pub const SECRET: &str = "<script>document.title='hunter2'</script>";

/// Public, and would show an image if it were not escaped.
pub const CODE: &str = "<img src=x>\"'&";

#[derive(Serialize, Deserialize)]
pub enum Letter {
    Deliver(String),
    Bounce(String),
    Refuse,
}

#[deferred(queue = "mail", max_attempts = 2, backoff = "10s")]
#[operation("console.send")]
pub struct Send;

impl Handler for Send {
    type Value = Letter;
    type Outcome = String;

    async fn handle(&self, letter: Letter, _: &ExecutionContext) -> blackops::Result<String> {
        match letter {
            Letter::Deliver(text) => Ok(text),
            Letter::Bounce(text) => Err(text)?,
            Letter::Refuse => Err(Rejection::new(Category::Conflict, CODE))?,
        }
    }
}

#[signal("console.approved")]
#[derive(Serialize, Deserialize)]
struct Approved {
    by: String,
}

#[workflow]
#[scheduled_by(name = "console.hourly", cron = "0 * * * *")]
#[operation("console.close_books")]
pub struct CloseBooks;

#[workflow]
impl Workflow for CloseBooks {
    type Value = ();
    type Outcome = String;
    type Error = ();

    async fn run<'a>(&'a self, (): (), flow: Flow<'a, Self>) -> Result<String, WorkflowError<()>> {
        let total = flow.step("add_up", |_| async { Ok(SECRET.to_owned()) }).await?;
        flow.enqueue::<Send>(Letter::Deliver(total)).await?;
        Ok(flow.signal::<Approved>().await?.by)
    }
}

pub fn app() -> App {
    App::new().only::<Send>().only::<CloseBooks>()
}

pub struct Shop {
    pub console: Mounted,
    pub app: TestApp,
    pub delivered: OperationId,
    pub dead: OperationId,
    pub refused: OperationId,
    /// Due, with no worker to run it.
    pub pending: OperationId,
    /// Started by a slot, and waiting for its signal.
    pub run: OperationId,
}

impl Shop {
    pub async fn open(store: Store) -> Self {
        let app = store.start(app()).await;
        let send = async |letter| app.enqueue::<Send>(letter).await.unwrap().id();
        let delivered = send(Letter::Deliver(SECRET.into())).await;
        let (dead, refused) =
            (send(Letter::Bounce(SECRET.into())).await, send(Letter::Refuse).await);
        app.run_for(minutes(2)).await.unwrap();
        let pending = send(Letter::Deliver("later".into())).await;
        let run = app.search(Filter::new().workflows(), 1).await.unwrap().operations[0].id;
        // Closing saves the tallies.
        app.close().await;
        let console = Mounted::new(Console::new(&app)).await;
        Self { console, app, delivered, dead, refused, pending, run }
    }

    /// Every page that links lead to from the overview, with its address.
    pub fn crawl(
        console: &Mounted,
        follow: impl Fn(&str) -> bool,
    ) -> Vec<(String, super::http::Reply)> {
        let (mut pages, mut todo) = (Vec::new(), vec![String::from("overview")]);
        while let Some(link) = todo.pop() {
            if pages.iter().all(|(seen, _)| *seen != link) {
                let page = console.get(&link);
                todo.extend(page.header("location").strip_prefix("/ops/").map(String::from));
                assert!([200, 303].contains(&page.status), "{link}: {}", page.text());
                let links = page.attributes("href").into_iter();
                todo.extend(links.filter(|it| !it.starts_with('/') && follow(it)));
                pages.push((link, page));
            }
        }
        pages
    }
}
