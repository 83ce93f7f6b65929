"""An airline's front desk hands each question to a specialist. Set AXAR_MODEL to use another model."""

import os
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from axar import Agent, model, subagent, system_prompt, tool, use
from axar.errors import ToolError
from axar.events import ToolEnd, ToolStart
from axar.middleware import Limits


@dataclass
class Booking:
    seat: str
    free_seats: set[str] = field(default_factory=set)


class SeatChange(BaseModel):
    new_seat: str = Field(description="The seat that the passenger wants")


@model(temperature=0, max_tokens=60)
@system_prompt("You answer questions about baggage. Look the rules up first.")
class Baggage(Agent):
    @tool
    def baggage_rules(self) -> str:
        """Look up the baggage allowance."""
        return "Each passenger may check one bag of up to 23 kg."


@model(temperature=0, max_tokens=60)
@system_prompt("You change a passenger's seat, and then say what you did.")
@dataclass
class Seating(Agent[SeatChange, str]):
    booking: Booking

    @tool
    def change_seat(self, new_seat: str) -> str:
        """Move the passenger to a new seat."""
        booking = self.booking
        if new_seat not in booking.free_seats:
            raise ToolError(f"{new_seat} is not free. These are: {', '.join(sorted(booking.free_seats))}.")
        booking.free_seats ^= {booking.seat, new_seat}
        booking.seat = new_seat
        return f"The passenger now has seat {new_seat}."


# The specialists name no model, so they take this one. Only they can use their tools.
@model(os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"), temperature=0, max_tokens=120)
@system_prompt("You are an airline's front desk. Pass each request to a specialist, and then give their answer.")
@use(Limits(subagent_calls=4, depth=1))
@dataclass
class Triage(Agent):
    booking: Booking

    @subagent
    def baggage(self) -> Baggage:
        """Answer a question about bags and their weight."""
        return Baggage()

    @subagent
    def seating(self) -> Seating:
        """Change the passenger's seat."""
        return Seating(self.booking)


if __name__ == "__main__":
    booking = Booking("23B", {"12A", "14C"})
    for question in ("How heavy may my bag be?", "Please change my seat to 14C."):
        print(f"> {question}")
        with Triage(booking).stream(question) as stream:
            for event in stream.events():
                indent = "  " * (len(event.path) + 1)
                if isinstance(event, ToolStart):
                    print(f"{indent}{event.name}({event.arguments})")
                elif isinstance(event, ToolEnd):
                    print(f"{indent}= {event.result.content}")
        print(stream.result.output)
    print(f"Seat: {booking.seat}")
