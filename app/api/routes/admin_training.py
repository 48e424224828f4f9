"""Not built yet."""

from fastapi import APIRouter

router = APIRouter()
