use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::IpAddr;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tramline::{Comm, ErrorKind, RankResult};

use crate::{everywhere, job};

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(tag = "kind")]
enum Tagged {
    Stop,
    Work { host: IpAddr, retry: Option<Option<u8>>, sizes: BTreeMap<i32, Plain> },
    Count(u32),
    Wide { id: u128 },
    Signed(Signed),
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Signed {
    ids: Vec<i128>,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(tag = "kind")]
struct TaggedStruct {
    id: u128,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Empty,
    Pair(i8, char),
    Wide(u128),
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(untagged)]
enum Untagged {
    Nothing,
    Number(i64),
    Text(String),
    List(Vec<Untagged>),
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
enum Plain {
    Unit,
    Newtype(Metres),
    Tuple(u8, ()),
    Struct {},
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Metres(f32);

#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
struct Sparse {
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<u8>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    second: Vec<bool>,
    #[serde(flatten)]
    rest: BTreeMap<String, Untagged>,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Chain(Option<Box<Chain>>);

fn chain(depth: usize) -> Chain {
    (0..depth).fold(Chain(None), |inner, _| Chain(Some(Box::new(inner))))
}

fn arrives<T: Serialize + DeserializeOwned + PartialEq + Debug>(world: &Comm, value: T) -> RankResult {
    let received = std::thread::scope(|threads| {
        threads.spawn(|| world.recv_vec::<u8>(0, 0).and_then(|(bytes, _)| world.send(&bytes, 0, 1)).unwrap());
        world.send_value(&value, 0, 0).and_then(|()| world.recv_value::<T>(0, 1))
    });
    assert_eq!(received?.0, value);
    Ok(())
}

#[test]
fn values_arrive_whatever_their_attributes() {
    let ended = job().launch(1, |world| {
        let plain = [Plain::Unit, Plain::Newtype(Metres(0.1)), Plain::Tuple(255, ()), Plain::Struct {}];
        let sizes = (-2..).zip(plain.clone()).collect();
        let list = Untagged::List(vec![Untagged::Nothing, Untagged::Number(-1), Untagged::Text("é".into())]);
        arrives(&world, [Tagged::Stop, Tagged::Work { host: "::1".parse()?, retry: Some(None), sizes }])?;
        arrives(&world, ([Adjacent::Empty, Adjacent::Pair(-128, '∑')], plain, list.clone()))?;
        arrives(&world, Sparse::default())?;
        arrives(&world, Sparse { first: Some(0), second: vec![true], rest: [("x".into(), list)].into() })?;
        arrives(&world, ([None, Some(None), Some(Some(()))], u128::MAX, i128::MIN, i64::MIN, u64::MAX))?;
        arrives(&world, (BTreeMap::from([((1, 2), f64::INFINITY)]), std::ffi::CString::new("bytes")?))?;
        arrives(&world, (Tagged::Stop, TaggedStruct { id: u128::MAX }, Adjacent::Wide(u128::MAX), 1u128))?;
        arrives(&world, chain(2048))
    });
    ended.unwrap();
}

#[test]
fn a_value_that_cannot_arrive_fails_at_the_sender() {
    let ended = job().launch(1, |world| {
        for sent in [world.send_value(&Tagged::Count(1), 0, 0), world.send_value(&chain(2049), 0, 0)] {
            assert_eq!(sent.unwrap_err().kind(), ErrorKind::InvalidArgument);
        }
        for value in [Tagged::Wide { id: 1 }, Tagged::Signed(Signed { ids: vec![-1] })] {
            assert!(world.send_value(&[value], 0, 0).unwrap_err().to_string().contains("128-bit"));
        }
        assert_eq!(world.try_probe(None, None)?, None);
        Ok(())
    });
    ended.unwrap();
}

#[test]
fn damaged_values_are_errors() {
    let ended = job().launch(1, |world| {
        let mut random = fastrand::Rng::with_seed(19);
        world.send_value(&(Adjacent::Pair(-3, 'x'), Some(Sparse::default()), 1.5, "text"), 0, 0)?;
        let (sound, _) = world.recv_vec::<u8>(0, 0)?;
        let read = |bytes: &[u8]| world.send(bytes, 0, 0).and_then(|()| world.recv_value::<IgnoredAny>(0, 0));
        for len in 0..sound.len() {
            assert_eq!(read(&sound[..len]).unwrap_err().kind(), ErrorKind::InvalidData);
        }
        for _ in 0..20_000 {
            let mut bytes = sound.clone();
            (0..3).for_each(|_| bytes[random.usize(..sound.len())] = random.u8(..90));
            assert!(read(&bytes).err().is_none_or(|error| error.kind() == ErrorKind::InvalidData));
        }
        assert!(read(&[sound[0]; 4000]).unwrap_err().to_string().contains("deep"));
        Ok(())
    });
    ended.unwrap();
}

#[test]
fn a_bad_value_fails_a_collective_without_a_hang() {
    everywhere(3, |world| {
        let value = if world.rank() == 1 { Tagged::Count(1) } else { Tagged::Stop };
        let kind = if world.rank() == 1 { ErrorKind::InvalidArgument } else { ErrorKind::InvalidData };
        assert_eq!(world.all_gather_values(&value).unwrap_err().kind(), kind);
        assert_eq!(world.broadcast_value(Some(&value), 1).unwrap_err().kind(), kind);
        assert_eq!(world.all_reduce_value(&value, |a, _| a).unwrap_err().kind(), kind);
        assert_eq!(world.all_to_all_values(&vec![value; 3]).unwrap_err().kind(), kind);
        assert_eq!(world.scatter_values(&[Tagged::Stop], 1).unwrap_err().kind(), kind);
        assert_eq!(world.all_gather_values(&Tagged::Stop)?, vec![Tagged::Stop; 3]);
        Ok(())
    });
}
