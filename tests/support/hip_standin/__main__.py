from tests.support.hip_standin.device import Host
from tests.support.hip_standin.runtime import serve

serve(Host().execute)
