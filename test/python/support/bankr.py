"""Bankr's wallet and agent APIs on loopback, over a wallet with real balances. Its token addresses are made up."""

import re
import threading
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal

from support.http import Response, serve
from support.waiting import PATIENCE_SECONDS

KEY = "bk_loopback_key"
CASH = "0x" + "c" * 40
TOKENS = {"mETH": "0x" + "e" * 40, "fBTC": "0x" + "b" * 40}
_PROMPT = re.compile(r"swap exactly ([\d.]+) of token (0x\w+) for token (0x\w+),.* less than ([\d.]+)\. ")


class Bankr:
    """`faults` maps a path to the answers that its next requests get, in place of being carried out."""

    def __init__(self):
        self.url = ""
        self.prices = {CASH: Decimal(1), TOKENS["mETH"]: Decimal(2_000), TOKENS["fBTC"]: Decimal(100_000)}
        self.balances = Counter({CASH: Decimal(10_000)})
        self.requests = []
        self.trades = []
        self.faults = {}
        self.job_status = "completed"
        """What a job comes to, once it has been seen pending. It trades as it completes."""
        self.answering = threading.Event()
        """Clear it, and an order is carried out but not answered until it is set."""
        self.answering.set()
        self.ordered = threading.Event()
        self._jobs = {}

    def settings(self, **more):
        """A `mirror` table that points here."""
        real = {"real_money": True, "api_key_env": "BANKR_TEST_KEY", "cap_usd": 1_000}
        return {**real, "base_url": self.url, "cash_token": CASH, "tokens": TOKENS, **more}

    def orders(self):
        return [request for request in self.requests if request.path in ("/wallet/swap", "/agent/prompt")]

    def held_usd(self, asset):
        return self.balances[TOKENS[asset]] * self.prices[TOKENS[asset]]

    def answer(self, request):
        self.requests.append(request)
        if request.headers.get("x-api-key") != KEY:
            return Response({"error": "Unauthorized", "message": f"bad key {request.headers.get('x-api-key')}"}, 401)
        if self.faults.get(request.path):
            return self.faults[request.path].pop(0)
        if request.path == "/wallet/swap-quote":
            body = request.json
            worth = self._worth(body["fromToken"], body["toToken"], body["amount"])
            return Response({"minBuyAmount": f"{worth * (10_000 - body['slippageBps']) / 10_000:.8f}", "quoteId": "q"})
        if request.path.startswith("/agent/job/"):
            return self._job(*request.path.split("/")[3:])
        response = self._swap(request.json) if request.path == "/wallet/swap" else self._prompt(request.json)
        self.ordered.set()
        self.answering.wait(PATIENCE_SECONDS)
        return response

    def _worth(self, sold, bought, amount):
        return Decimal(amount) * self.prices[sold] / self.prices[bought]

    def _trade(self, amount, sold, bought, least):
        received = self._worth(sold, bought, amount)
        if received < Decimal(least) or Decimal(amount) > self.balances[sold]:
            return None
        self.balances[sold] -= Decimal(amount)
        self.balances[bought] += received
        self.trades.append((sold, bought, Decimal(amount)))
        return received

    def _swap(self, body):
        received = self._trade(body["amount"], body["fromToken"], body["toToken"], body["minBuyAmount"])
        return Response({"success": received is not None, "hash": "0xabc", "amountReceived": f"{received or 0:f}"})

    def _prompt(self, body):
        job_id = f"job_{len(self._jobs)}"
        self._jobs[job_id] = {"terms": _PROMPT.search(body["prompt"]).groups(), "status": "pending"}
        return Response({"success": True, "jobId": job_id, "threadId": "t", "status": "pending"}, 202)

    def _job(self, job_id, cancel=None):
        job = self._jobs[job_id]
        status = job["status"]
        if cancel:
            job["status"] = status = "cancelled"
        elif status in ("pending", "processing"):
            done = self.job_status == "completed"
            job["status"] = "failed" if done and self._trade(*job["terms"]) is None else self.job_status
        error = {"error": "Insufficient balance"} if status == "failed" else {}
        return Response({"success": True, "jobId": job_id, "status": status, "response": "Done.", **error})


@contextmanager
def bankr_server():
    bankr = Bankr()
    with serve(bankr.answer) as bankr.url:
        try:
            yield bankr
        finally:
            bankr.answering.set()
