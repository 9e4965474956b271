"""Watching the processes of an embedded cluster."""

import ipaddress
from contextlib import suppress

import psutil


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def listening_addresses(processes):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [link.laddr for link in process.net_connections() if link.status == psutil.CONN_LISTEN]
    return found


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def assert_loopback_only(process):
    addresses = listening_addresses([psutil.Process(process.pid), *descendants(process)])
    assert len(addresses) > 3
    assert [address for address in addresses if not is_loopback(address.ip)] == []


def survivors(processes, wait_s=3):
    _, alive = psutil.wait_procs(processes, timeout=wait_s)
    return [process for process in alive if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]
