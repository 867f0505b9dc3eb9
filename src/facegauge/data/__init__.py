"""The core types: frozen, validated once, aligned by id once."""

from facegauge.data.bank import Bank
from facegauge.data.gallery import Embeddings
from facegauge.data.ids import Origin
from facegauge.data.ratings import Machine, Ratings
from facegauge.data.responses import Responses

__all__ = ["Bank", "Embeddings", "Machine", "Origin", "Ratings", "Responses"]
