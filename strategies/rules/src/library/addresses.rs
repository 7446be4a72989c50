//! IP addresses and CIDRs.

use std::net::IpAddr;

use cel::Value;
use ipnet::IpNet;

use super::outcome::{Outcome, mismatch, unwrap, wrap};

pub const NAMES: &str = "cidr containsCIDR containsIP family ip ip.isCanonical isCIDR isGlobalUnicast isIP \
    isLinkLocalMulticast isLinkLocalUnicast isLoopback isUnspecified masked prefixLength printable";

fn address(text: &str) -> Result<IpAddr, String> {
    // An IPv4 address within an IPv6 one could pass a check as either.
    let parsed = text
        .parse()
        .ok()
        .filter(|ip: &IpAddr| ip.to_canonical() == *ip);
    parsed.ok_or_else(|| format!("{text:?} is no IP address"))
}

fn network(text: &str) -> Result<IpNet, String> {
    let parsed = text.split_once('/').and_then(|(ip, bits)| {
        let length = bits
            .parse()
            .ok()
            .filter(|length: &u8| length.to_string() == bits)?;
        IpNet::new(address(ip).ok()?, length).ok()
    });
    parsed.ok_or_else(|| format!("{text:?} is no CIDR"))
}

fn of_address(name: &str, ip: IpAddr) -> Option<Value> {
    let (is_link_local, is_link_multicast, is_broadcast) = match ip {
        IpAddr::V4(ip) => (
            ip.is_link_local(),
            ip.octets()[..3] == [224, 0, 0],
            ip.is_broadcast(),
        ),
        IpAddr::V6(ip) => (
            ip.is_unicast_link_local(),
            ip.segments()[0] & 0xff0f == 0xff02,
            false,
        ),
    };
    let is_special = ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || is_broadcast;
    Some(match name {
        "family" => Value::Int(if ip.is_ipv4() { 4 } else { 6 }),
        "isGlobalUnicast" => (!is_special && !is_link_local).into(),
        "isLinkLocalMulticast" => is_link_multicast.into(),
        "isLinkLocalUnicast" => is_link_local.into(),
        "isLoopback" => ip.is_loopback().into(),
        "isUnspecified" => ip.is_unspecified().into(),
        "printable" => ip.to_string().into(),
        _ => return None,
    })
}

fn of_network(name: &str, cidr: IpNet, operands: &[Value]) -> Outcome {
    Ok(match (name, &operands[1..]) {
        ("containsIP", [Value::String(text)]) => cidr.contains(&address(text)?).into(),
        ("containsIP", [other]) if let Some(ip) = unwrap::<IpAddr>(other) => {
            cidr.contains(ip).into()
        }
        ("containsCIDR", [Value::String(text)]) => cidr.contains(&network(text)?).into(),
        ("containsCIDR", [other]) if let Some(part) = unwrap::<IpNet>(other) => {
            cidr.contains(part).into()
        }
        ("ip", []) => wrap(cidr.addr()),
        ("masked", []) => wrap(cidr.trunc()),
        ("prefixLength", []) => Value::Int(cidr.prefix_len().into()),
        ("printable", []) => cidr.to_string().into(),
        _ => return mismatch(operands),
    })
}

/// `printable` readies the argument of `string`: it turns these two types into text, and leaves any other.
pub fn call(name: &str, operands: &[Value]) -> Outcome {
    Ok(match (name, operands) {
        ("ip", [Value::String(text)]) => wrap(address(text)?),
        ("isIP", [Value::String(text)]) => address(text).is_ok().into(),
        ("ip.isCanonical", [Value::String(text)]) => (address(text)?.to_string() == **text).into(),
        ("cidr", [Value::String(text)]) => wrap(network(text)?),
        ("isCIDR", [Value::String(text)]) => network(text).is_ok().into(),
        (_, [own]) if let Some(answer) = unwrap(own).and_then(|ip| of_address(name, *ip)) => answer,
        (_, [own, ..]) if let Some(cidr) = unwrap(own) => of_network(name, *cidr, operands)?,
        ("printable", [other]) => other.clone(),
        _ => return mismatch(operands),
    })
}
