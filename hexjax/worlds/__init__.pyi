from .cooking.env import Cooking as Cooking
from .finding import WORLDS as WORLDS
from .finding import find_world as find_world
