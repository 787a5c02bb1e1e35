from mdriver.host_ref.reducecalculation import OneAxisReference

REFERENCE = OneAxisReference
