use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

impl Indexed for usize {
    fn index(self) -> usize {
        self
    }
}

#[derive(Clone, Debug)]
enum Step {
    Arrive(Envelope),
    Post(Envelope),
    Probe(Envelope),
    Claim(Envelope),
    Cancel(prop::sample::Index),
    PutBack(prop::sample::Index),
}

fn envelope(wild: bool) -> impl Strategy<Value = Envelope> {
    let values = move |any| prop::sample::select(if wild { vec![0, 1, 2, any] } else { vec![0, 1, 2] });
    (0..2u64, values(ANY_SOURCE), values(ANY_TAG)).prop_map(|(context, source, tag)| Envelope {
        context,
        source,
        tag,
    })
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => envelope(false).prop_map(Step::Arrive),
        5 => envelope(true).prop_map(Step::Post),
        1 => envelope(true).prop_map(Step::Probe),
        1 => envelope(true).prop_map(Step::Claim),
        1 => any::<prop::sample::Index>().prop_map(Step::Cancel),
        2 => any::<prop::sample::Index>().prop_map(Step::PutBack),
    ]
}

fn fits(pattern: Envelope, message: Envelope) -> bool {
    pattern.context == message.context
        && [ANY_SOURCE, message.source].contains(&pattern.source)
        && [ANY_TAG, message.tag].contains(&pattern.tag)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_queues_agree_with_two_plain_lists(steps in prop::collection::vec(step(), 0..300)) {
        let (mut posted, mut unexpected) = (Posted::new(), Unexpected::new());
        let (mut receives, mut messages) = (Vec::<(Envelope, usize)>::new(), Vec::<(Envelope, usize)>::new());
        let mut received = Vec::new();
        for (id, step) in steps.into_iter().enumerate() {
            match step {
                Step::Arrive(message) => {
                    let oldest = receives.iter().position(|receive| fits(receive.0, message));
                    prop_assert_eq!(posted.take(message), oldest.map(|at| receives.remove(at).1));
                    if oldest.is_none() {
                        unexpected.push(message, id);
                        messages.push((message, id));
                    }
                }
                Step::Post(pattern) | Step::Probe(pattern) | Step::Claim(pattern) => {
                    let oldest = messages.iter().position(|message| fits(pattern, message.0));
                    let key = unexpected.find(pattern);
                    prop_assert_eq!(key.map(|key| *unexpected.get(key).1), oldest.map(|at| messages[at].1));
                    match (step, key.zip(oldest)) {
                        (Step::Post(_), Some((key, at))) => {
                            received.push(messages.remove(at));
                            prop_assert_eq!(Some(&unexpected.remove(key)), received.last());
                        }
                        (Step::Post(_), None) => {
                            posted.push(pattern, id);
                            receives.push((pattern, id));
                        }
                        (Step::Claim(_), Some((key, at))) => {
                            unexpected.hide(key);
                            messages.remove(at);
                        }
                        _ => {}
                    }
                }
                Step::Cancel(index) if !receives.is_empty() => {
                    let (pattern, id) = receives.remove(index.index(receives.len()));
                    posted.remove(pattern, id);
                }
                Step::PutBack(index) if !received.is_empty() => {
                    let (message, id) = received.swap_remove(index.index(received.len()));
                    unexpected.put_back(message, id, |&other| other < id);
                    messages.insert(messages.partition_point(|other| other.1 < id), (message, id));
                }
                Step::Cancel(_) | Step::PutBack(_) => {}
            }
            prop_assert_eq!(posted.is_empty(), receives.is_empty());
            prop_assert!(unexpected.iter().map(|(_, envelope, &id)| (envelope, id)).eq(messages.iter().copied()));
        }
    }
}
