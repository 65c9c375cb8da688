//! Keeps one worker running for each registered pipeline and connector, as applies come and go.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::{StreamExt, future};

use super::{Applied, Observer, Worker};
use crate::copy::RunContext;
use crate::model::{Address, Diagnostics, Fingerprint, Project};
use crate::plan::Graph;
use crate::state::Backend;

const STATE_POLL: Duration = Duration::from_secs(2);

/// Runs until the context is cancelled and every worker has flushed. `load` reads the state and the folder.
/// While it fails, its problems go to `complain` once, and the workers go on as they are.
pub async fn follow_applies(
    backend: &Backend,
    load: impl AsyncFn() -> Result<Applied, Diagnostics>,
    complain: impl Fn(Diagnostics),
    context: &RunContext,
    observer: &dyn Observer,
) {
    let (starts, started) = mpsc::unbounded::<(Rc<Applied>, Address, RunContext)>();
    let work = started.for_each_concurrent(None, async |(applied, address, context)| {
        let pipeline = &applied.project.pipelines[&address];
        Worker { applied: &applied, pipeline, context: &context, observer }.serve().await;
    });
    let watch = async move {
        let (mut running, mut followed, mut has_complained) = (BTreeMap::new(), None, false);
        loop {
            let newer = async {
                let version = Some(backend.version().await?);
                Ok(if version == followed { None } else { Some((version, load().await?)) })
            };
            match newer.await {
                Ok(None) => {}
                Ok(Some((version, applied))) => {
                    (followed, has_complained) = (version, false);
                    applied.report_stranded(observer);
                    let (graph, applied) = (Graph::ignoring_problems(&applied.project), Rc::new(applied));
                    let served = applied.project.pipelines.values().filter(|pipeline| pipeline.is_served());
                    let wanted: BTreeMap<_, _> = served
                        .map(|it| (it.address.clone(), definition(&applied.project, &graph, &it.address)))
                        .collect();
                    running.retain(|address, (running_as, _)| wanted.get(address) == Some(running_as));
                    for (address, definition) in wanted {
                        running.entry(address.clone()).or_insert_with(|| {
                            let own = context.child();
                            let stopper = own.cancel.clone().drop_guard();
                            starts.unbounded_send((Rc::clone(&applied), address, own)).ok();
                            (definition, stopper)
                        });
                    }
                }
                Err(_) if has_complained => {}
                Err(problems) => {
                    has_complained = true;
                    complain(problems);
                }
            }
            tokio::time::sleep(STATE_POLL).await;
        }
    };
    future::join(work, context.cancel.run_until_cancelled(watch)).await;
}

/// Stands for all that a worker's rows depend on, so that other changes leave it running.
fn definition(project: &Project, graph: &Graph, pipeline: &Address) -> Fingerprint {
    let resource =
        |address| (project.schemas.get(address), project.tables.get(address), project.pipelines.get(address));
    Fingerprint::of(&graph.needed_by(pipeline).into_iter().map(resource).collect::<Vec<_>>())
}
