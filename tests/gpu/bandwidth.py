"""Holds gputap's bytes, peak and traffic against a workload's account and the card's figures."""

import statistics

WEIGHTS = "decode.weight_bytes_per_step"


def judge_bytes(session, metrics, name, expected, tolerance, *, may_be_range=False):
    metric = metrics.get(name, {})
    value = metric.get("value")
    if value is None and may_be_range:
        low, high = metric.get("low"), metric.get("high")
    else:
        low = high = value
    holds = None not in (low, high) and low / (1 + tolerance) <= expected <= high / (1 - tolerance)
    found = f"{low} to {high} ({metric.get('reason')})" if value is None else f"{value:.7g}"
    summary = f"gputap {found}, expected {expected:.7g} within {tolerance:.0%}"
    session.judge(name, holds, summary, metric=metric, expected=expected)


def check_weights(session, metrics, own):
    """A mixture of experts may get a range."""
    if expected := own.host_metrics().get(WEIGHTS):
        may_be_range = bool(own.account.get("has_experts"))
        judge_bytes(session, metrics, WEIGHTS, expected, 0.01, may_be_range=may_be_range)
        judge_bytes(session, metrics, "gpu.peak_bandwidth", session.device["peak_bytes_per_s"], 0)


def check_model_files(session, metrics, own):
    """`metrics` were got with --model."""
    if expected := own.host_metrics().get(WEIGHTS):
        judge_bytes(session, metrics, "decode.model_weight_bytes_per_step", expected, 0.01)
    cached = [step["cache_bytes"] for step in own.account["steps"] if step["phase"] == "decode"]
    judge_bytes(session, metrics, "decode.kv_bytes_per_step", statistics.fmean(cached), 0.02)


def check_link(session, metrics, reference):
    steps = reference.phase("decode")
    uploads = sum(op.bytes for step in steps for op in step.operations if op.kind == "upload")
    judge_bytes(session, metrics, "decode.upload_bytes_per_step", uploads / len(steps), 0.02)


def report_utilization(session, metrics, counted):
    """The three figures side by side. The counter also sees writes, and misses cache hits."""
    names = ("model_bandwidth_utilization", "utilization_while_busy", "dram_utilization")
    figures = {name: metrics.get(f"decode.{name}", {}).get("value") for name in names}
    texts = (f"{name} {'none' if v is None else f'{v:.1%}'}" for name, v in figures.items())
    summary = f"{', '.join(texts)}; the counter, read apart, {counted:.1%}"
    session.record("DRAM utilization", "measured", summary, gputap=figures, counter=counted)
    logged = figures["dram_utilization"]
    summary = f"gputap {'none' if logged is None else f'{logged:.1%}'}, read apart {counted:.1%}"
    holds = logged is not None and abs(logged - counted) <= 0.05
    session.judge("DRAM counter", holds, summary, is_timed=True)
