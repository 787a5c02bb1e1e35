from tests.support.real_miopen.runtime import serve

serve()
